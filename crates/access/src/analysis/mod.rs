//! Runs a kernel once on formulas in place of values, and lists each place where it touches an argument.
//!
//! Calls are followed into their functions. A loop's body is run for an iteration that could be any.

mod bounded;
mod flow;
pub mod influence;
mod instructions;
mod loops;
mod memory;
mod sites;
mod state;
pub mod terms;
mod trips;
mod values;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::flow::{Flow, Part};
use self::state::State;
use self::terms::{Node, Symbol, Term, Terms};
use self::values::{Contents, Root, Roots, Value};
use crate::code::Location;
use crate::ir::{Direction, Function, Operator, Parameter, Shape, Sign, Takes, Terminator, Unit, Variable};
use crate::preprocess::limits;
use crate::{AddressSpace, Array, Element, Place, ProgramVariable, Size};

/// Instructions run for one kernel, with some weight for the copying at each branch.
const MAX_STEPS: usize = 2_000_000;
/// Calls and loops inside each other. It bounds the stack.
const MAX_DEPTH: usize = 64;
/// A function with more instructions is passed over if it can reach no argument, since it will hardly give an index.
const SMALL_FUNCTION: usize = 600;

/// All that a kernel does with its arguments, for any launch.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub terms: Terms,
    /// In the order in which a work-item comes to them.
    pub sites: Vec<Site>,
    /// The accesses that matter only for whether they keep within their bounds: those to the kernel's own arrays, and
    /// each coordinate of a pixel that it writes. Their [`Site::argument`] indexes `places`.
    pub bounded_sites: Vec<Site>,
    /// Each with the term for its start.
    pub places: Vec<(Place, Term)>,
    /// There were more such accesses than are kept.
    pub lacks_bounded_sites: bool,
    /// The dimensions that it asks about.
    pub asks: [bool; 3],
    /// See [`crate::ir::Remark::Cooperates`].
    pub cooperates: bool,
    pub traits: crate::Traits,
    /// Its first test for NaN or infinity, with the unit and the line.
    pub finiteness_test: Option<(String, usize, Location)>,
    /// Its first `printf` whose format does not fit, likewise.
    pub misprint: Option<(String, usize, Location)>,
    /// For each loop, what must hold in one iteration for there to be another.
    pub loops: FxHashMap<Symbol, Vec<Term>>,
    /// The loops whose test is of a variable that they scale.
    pub doubling: FxHashSet<Symbol>,
    pub carried: FxHashMap<Symbol, Carried>,
    /// The arguments whose address went where it cannot be followed, with the reason.
    pub escaped: FxHashMap<u16, String>,
    /// What it does through pointers that it finds in memory.
    pub indirect: BTreeSet<Direction>,
    pub address_bits: u8,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub argument: u16,
    pub direction: Direction,
    pub address: Term,
    /// `None` for a pixel.
    pub bytes: Option<u64>,
    pub path: Vec<Term>,
    /// The address can be no other argument's.
    pub is_sole: bool,
    pub is_atomic: bool,
    /// It is a load whose value is only stored into an argument.
    pub is_copied: bool,
    pub element: Option<Element>,
    pub unit: usize,
    pub location: Location,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Carried {
    pub of_loop: Symbol,
    pub first: Term,
    /// What each iteration adds, if that is always the same.
    pub step: Option<Term>,
    /// The constant that each iteration multiplies, divides or shifts it by.
    pub scale: Option<(Operator, i64)>,
}

type Translated = Result<Arc<Flow>, String>;

/// The units that were linked into one program.
pub struct Library {
    pub units: Vec<Box<dyn Unit>>,
    flows: FxHashMap<(usize, Box<str>), Option<Translated>>,
    /// Those of its summaries, since the count was last taken.
    pub steps: usize,
}

impl Library {
    pub fn new(units: Vec<Box<dyn Unit>>) -> Self {
        Self { units, flows: FxHashMap::default(), steps: 0 }
    }

    /// The caller's own unit comes first, since each may have a static function of the name.
    fn find(&mut self, caller: usize, name: &str) -> Result<(usize, Arc<Flow>), String> {
        let found = std::iter::once(caller).chain(0..self.units.len()).find_map(|unit| {
            self.steps += 1;
            let translate = || Some(self.units[unit].function(name)?.and_then(Flow::of).map(Arc::new));
            Some((unit, self.flows.entry((unit, name.into())).or_insert_with(translate).clone()?))
        });
        let (unit, flow) = found.ok_or("it is not defined")?;
        Ok((unit, flow?))
    }

    /// Adds the variables that the kernel uses to `variables`, unless they are there.
    pub fn summarize(
        &mut self,
        unit: usize,
        kernel: &str,
        variables: &mut Vec<ProgramVariable>,
    ) -> Result<Summary, String> {
        let (unit, flow) = self.find(unit, kernel)?;
        let summary = Summary { address_bits: self.units[unit].address_bits(), ..Summary::default() };
        let parameter_count = flow.function.parameters.len();
        let (lent, place_numbers, object_places) = Default::default();
        let mut run = Run {
            library: self,
            summary,
            parameter_count,
            variables,
            lent,
            place_numbers,
            object_places,
            steps: 0,
            depth: 0,
        };
        let mut state = State::default();
        let parameters = flow.function.parameters.iter().zip(0..=u16::MAX);
        let arguments = parameters.map(|(parameter, index)| run.argument(&mut state, parameter, index)).collect();
        let result = run.function(unit, &flow, arguments, state);
        run.library.steps += run.steps;
        result?;
        run.summary.sites = sites::merge(&mut run.summary.terms, run.summary.sites);
        run.summary.bounded_sites = sites::merge(&mut run.summary.terms, run.summary.bounded_sites);
        Ok(run.summary)
    }
}

struct Run<'a> {
    library: &'a mut Library,
    summary: Summary,
    parameter_count: usize,
    variables: &'a mut Vec<ProgramVariable>,
    /// The private objects that a foreign pointer may point to.
    lent: Roots,
    place_numbers: FxHashMap<(Place, Option<Term>), u16>,
    /// For each private object that is an array or a struct: its number among the places.
    object_places: Vec<Option<u16>>,
    steps: usize,
    depth: usize,
}

/// One call of a function.
struct Frame<'a> {
    unit: usize,
    function: &'a Function,
    /// The object of its first slot.
    base: usize,
    registers: Vec<Option<Value>>,
    /// The ways into each block that has not been run yet.
    arrivals: FxHashMap<usize, Vec<State>>,
}

impl Run<'_> {
    fn argument(&mut self, state: &mut State, parameter: &Parameter, index: u16) -> Value {
        let Summary { terms, address_bits, .. } = &mut self.summary;
        match parameter.takes {
            Takes::Memory | Takes::Image => {
                Value::scalar(terms.make(Node::Base(index), *address_bits), Roots::of(Root::Argument(index)))
            }
            Takes::Local => {
                let (name, element) = (parameter.name.clone(), parameter.element);
                self.array(&Array { name, space: AddressSpace::Local, size: Size::Argument(index), element })
            }
            Takes::Other => Value::unknown(terms, Roots::of(Root::Elsewhere), parameter.shape),
            Takes::Value => Contents::of_argument(index, u64::MAX).read(terms, 0, parameter.shape),
            Takes::Copy => {
                state.objects.push(Rc::new(Contents::of_argument(index, u64::MAX)));
                self.address_of(state.objects.len() - 1)
            }
        }
    }

    /// A variable is followed as if it were one more argument.
    fn variable(&mut self, unit: usize, variable: &Variable) -> Result<Value, String> {
        self.spend(self.variables.len() / 4)?;
        let (name, scope) = (&variable.name, variable.declaration.map(|declaration| (unit, declaration)));
        let known = self.variables.iter().position(|known| (&known.name, known.scope) == (name, scope));
        let position = known.unwrap_or_else(|| {
            let bytes = variable.bytes.unwrap_or(ProgramVariable::UNKNOWN_BYTES);
            self.variables.push(ProgramVariable { name: name.clone(), scope, bytes });
            self.variables.len() - 1
        });
        let index = u16::try_from(self.parameter_count + position)
            .map_err(|_| limits::over("it uses", u16::MAX.into(), "arguments and variables"))?;
        let term = self.summary.terms.make(Node::Base(index), self.summary.address_bits);
        Ok(Value::scalar(term, Roots::of(Root::Argument(index))))
    }

    fn address_of(&mut self, object: usize) -> Value {
        let term = self.summary.terms.make(Node::Object(object as u32), self.summary.address_bits);
        Value::scalar(term, Roots::of(Root::Object(object as u32)))
    }

    fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(limits::over("following it takes", MAX_STEPS, "steps"));
        }
        if self.depth > MAX_DEPTH {
            return Err(limits::over("its calls and loops nest", MAX_DEPTH, "deep"));
        }
        Ok(())
    }

    /// Gives the state at its return and what it returns, or `None` if it never does.
    fn function(
        &mut self,
        unit: usize,
        flow: &Flow,
        arguments: Vec<Value>,
        mut state: State,
    ) -> Result<Option<(State, Rc<Contents>)>, String> {
        let (function, base) = (&flow.function, state.objects.len());
        let mut registers: Vec<_> = arguments.into_iter().map(Some).collect();
        registers.resize(function.registers as usize, None);
        state.objects.resize(base + function.slots as usize, Rc::default());
        self.declare_arrays(function, base);
        let mut frame = Frame { unit, function, base, registers, arrivals: FxHashMap::default() };
        frame.arrivals.insert(Function::ENTRY.0 as usize, vec![state]);
        self.parts(&mut frame, &flow.body)?;
        Ok(self.arrive(&mut frame, Function::EXIT.0 as usize).map(|mut state| {
            let result = state.objects[base + Function::RESULT.0 as usize].clone();
            state.objects.truncate(base);
            (state, result)
        }))
    }

    fn arrive(&mut self, frame: &mut Frame<'_>, block: usize) -> Option<State> {
        State::join(&mut self.summary.terms, frame.arrivals.remove(&block)?)
    }

    fn parts(&mut self, frame: &mut Frame<'_>, parts: &[Part]) -> Result<(), String> {
        self.depth += 1;
        for part in parts {
            match part {
                Part::Block(block) if *block == Function::EXIT.0 as usize => {}
                Part::Block(block) => self.block(frame, *block)?,
                Part::Loop(body) => self.repeat(frame, body)?,
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn block(&mut self, frame: &mut Frame<'_>, index: usize) -> Result<(), String> {
        let Some(mut state) = self.arrive(frame, index) else { return Ok(()) };
        let block = &frame.function.blocks[index];
        self.spend(block.instructions.len() + 1)?;
        for &(register, ref instruction, location) in &block.instructions {
            let Some(value) = self.instruction(frame, &mut state, register, instruction, location)? else {
                return Ok(());
            };
            frame.registers[register.0 as usize] = Some(value);
        }
        match block.terminator {
            Terminator::Stop => {}
            Terminator::Jump(label) => frame.arrivals.entry(label.0 as usize).or_default().push(state),
            Terminator::Branch { condition, then, otherwise } => {
                self.spend((state.objects.len() + state.path.len()) / 8)?;
                let condition = self.scalar(frame, condition).term;
                let holds = self.summary.terms.resize(condition, Sign::Unsigned, 1);
                let fails = self.summary.terms.not(holds);
                for (label, truth, opposite, mut state) in
                    [(then, holds, fails, state.clone()), (otherwise, fails, holds, state)]
                {
                    match self.summary.terms.as_constant(truth) {
                        Some(0) => continue,
                        None if state.path.contains(&opposite) => continue,
                        None if !state.path.contains(&truth) => state.path.push(truth),
                        _ => {}
                    }
                    frame.arrivals.entry(label.0 as usize).or_default().push(state);
                }
            }
        }
        Ok(())
    }

    fn call(
        &mut self,
        caller: usize,
        state: &mut State,
        name: &str,
        arguments: Vec<Value>,
        shape: Shape,
    ) -> Result<Option<Value>, String> {
        let given = arguments.iter().fold(Roots::default(), |roots, value| roots.with(&value.roots()));
        let reach = self.reach(state, given);
        let matters = reach.list().iter().any(|root| matches!(root, Root::Argument(_) | Root::Foreign));
        match self.library.find(caller, name) {
            Ok((unit, flow)) if flow.function.parameters.len() == arguments.len() => {
                if !matters && flow.instructions > SMALL_FUNCTION && !self.library.units[unit].has_variables() {
                    self.summary.cooperates |= flow.may_ask;
                    return Ok(Some(self.give_away(state, &reach, shape, "")));
                }
                self.spend((flow.function.registers + flow.function.slots) as usize / 8)?;
                let Some((after, result)) = self.function(unit, &flow, arguments, std::mem::take(state))? else {
                    return Ok(None);
                };
                *state = after;
                Ok(Some(result.read(&mut self.summary.terms, 0, shape)))
            }
            found => {
                self.summary.cooperates = true;
                let cause = found.err().unwrap_or("its arguments do not fit".to_owned());
                let reason = format!("it is passed to `{name}`, which is not followed: {cause}");
                Ok(Some(self.give_away(state, &reach, shape, &reason)))
            }
        }
    }
}
