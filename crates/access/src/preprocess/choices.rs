//! Goes through the combinations of answers to what only the device's compiler knows.
//!
//! A question is raised only when a pass needs its answer, so the combinations form a tree, walked depth first.

#[derive(PartialEq, Eq)]
pub enum Question {
    /// Whether a macro is predefined, or as what.
    Macro(u32),
    /// Whether a condition holds that rests on an unknown value, by its spellings.
    Condition(Vec<u32>),
}

struct Choice {
    question: Question,
    answer: usize,
    answers: usize,
}

#[derive(Default)]
pub struct Choices(Vec<Choice>);

impl Choices {
    /// One of `0..answers`, and the same one throughout a pass. The first pass gets 0, so that is the likeliest.
    pub fn answer(&mut self, question: Question, answers: usize) -> usize {
        if let Some(choice) = self.0.iter().find(|choice| choice.question == question) {
            return choice.answer;
        }
        self.0.push(Choice { question, answer: 0, answers });
        0
    }

    pub fn questions(&self) -> usize {
        self.0.len()
    }

    /// Sets up the next combination. False after the last.
    pub fn advance(&mut self) -> bool {
        while let Some(choice) = self.0.last_mut() {
            choice.answer += 1;
            if choice.answer < choice.answers {
                return true;
            }
            self.0.pop();
        }
        false
    }
}
