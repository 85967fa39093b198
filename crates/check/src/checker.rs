//! Drives the order and the rules from a model's calls.

use clscope_model::{Action, Call, Command, Event, Model, Note, Object, Observer, Progress, Time, text};
use clscope_time::Analyst;
use clscope_trace::cl::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_SUCCESS};

use crate::activity::Activity;
use crate::collector::Collector;
use crate::history::{History, MAX_KEPT};
use crate::order::{Order, Placed, Witness};
use crate::rules::{Context, Detector, Rules, stalls};
use crate::sequencer::{Brief, Sequencer, Step};
use crate::{Finding, Postmortem};

/// Checks a trace as it is folded.
#[derive(Default)]
pub struct Checker {
    /// The advice on time rests on it.
    pub analyst: Analyst,
    sequencer: Sequencer,
    order: Order,
    activity: Activity,
    history: History,
    collector: Collector,
    rules: Rules,
    is_finished: bool,
}

impl Observer for Checker {
    fn entered(&mut self, model: &Model, call: &Call) {
        self.with_rules(model, |rules, context| rules.entered(context, call));
        self.analyst.entered(model, call);
        self.sequencer.entered(model, call);
        self.advance(model, model.now);
    }

    fn returned(&mut self, model: &Model, call: &Call) {
        self.with_rules(model, |rules, context| rules.returned(context, call));
        self.analyst.returned(model, call);
        self.sequencer.returned(model, call);
        self.advance(model, model.now);
    }

    fn progressed(&mut self, model: &Model, command: &Command, progress: Progress) {
        self.analyst.progressed(model, command, progress);
        if let Progress::Status(status @ ..0) = progress {
            self.with_rules(model, |rules, context| rules.command_failed(context, command, status));
            self.sequencer.push(Step::CommandFailed(command.id));
        }
    }

    fn forgotten(&mut self, event: Event) {
        self.analyst.forgotten(event);
        self.sequencer.push(Step::Forgotten(event));
    }

    fn noted(&mut self, _: &Model, note: &Note) {
        if let Note::Changed(change) = note {
            self.sequencer.push(Step::HostChanged(change.clone()));
        }
    }

    fn ticked(&mut self, model: &Model) {
        self.analyst.ticked(model);
        self.advance(model, model.now);
    }
}

impl Checker {
    /// No more of the trace will come.
    pub fn finish(&mut self, model: &Model) {
        self.advance(model, Time::MAX);
        self.analyst.finish(model);
        self.is_finished = true;
        self.collector.revision += 1;
    }

    /// Changes whenever the findings may have.
    pub fn revision(&self) -> u64 {
        self.collector.revision + self.analyst.revision()
    }

    /// The findings so far, the most serious first.
    pub fn findings(&self, model: &Model) -> Vec<Finding> {
        let mut collector = self.collector.clone();
        let context = &mut Context { model, order: &self.order, activity: &self.activity, findings: &mut collector };
        self.rules.conclude(context, self.is_finished);
        self.analyst.stalls(model).iter().for_each(|stall| stalls::report(context, stall));
        collector.into_findings(model.altered_times().is_none())
    }

    /// What the check could not cover, although the trace is whole.
    pub fn caveats(&self, model: &Model) -> Vec<String> {
        let mut caveats = Vec::new();
        for (_, process) in model.processes.iter() {
            for function in &process.unseen_functions {
                let consequence = match function {
                    _ if function.starts_with("clEnqueue") => {
                        "can order commands out of sight, so its races are only possible"
                    }
                    _ if function.starts_with("clCreate") => continue,
                    _ => "changes command buffers out of sight, so races with them may be missed",
                };
                caveats.push(format!("{} took {function}, which {consequence}", process.name()));
            }
        }
        if self.history.evicted > 0 {
            caveats.push(format!(
                "more than {MAX_KEPT} accesses to one object were pending at once; {} not compared with later commands",
                text::counted(self.history.evicted, "old access")
                    + if self.history.evicted == 1 { " was" } else { " were" },
            ));
        }
        caveats
    }

    /// What was going on when the program crashed, hung or was killed. `None` if it was not.
    pub fn postmortem(&self, model: &Model) -> Option<Postmortem> {
        Postmortem::of(model, &self.order, &self.activity)
    }

    #[inline]
    fn with_rules(&mut self, model: &Model, work: impl FnOnce(&mut Rules, &mut Context<'_>)) {
        work(
            &mut self.rules,
            &mut Context { model, order: &self.order, activity: &self.activity, findings: &mut self.collector },
        );
    }

    #[inline]
    fn advance(&mut self, model: &Model, now: Time) {
        while let Some(step) = self.sequencer.pop(now) {
            self.take(model, &step);
        }
    }

    fn take(&mut self, model: &Model, step: &Step) {
        match step {
            Step::Entered(call) => self.enter(model, call),
            Step::Returned(call) => self.leave(model, call),
            Step::CommandFailed(command) => self.order.fail(Event::Command(*command)),
            Step::HostChanged(_) => {}
            Step::Forgotten(event) => return self.order.forget(*event),
        }
        let Self { order, activity, history, collector, rules, .. } = self;
        rules.step(&mut Context { model, order, activity, findings: collector }, history, step);
        // The waits from before a window are lost, so whatever was free to run by then counts as waited for.
        let is_settled =
            matches!(step, Step::Entered(call) | Step::Returned(call) if model.is_before_window(call.at.id));
        while let Some(placed) = order.next_placed() {
            if is_settled {
                order.learn_point(&placed.point);
            }
            let context = &mut Context { model, order, activity, findings: collector };
            match placed.command.parts() {
                Some(parts) => parts.iter().for_each(|part| {
                    rules.placed(context, history, &Placed { command: part.clone(), point: placed.point.clone() })
                }),
                None => rules.placed(context, history, &placed),
            }
        }
    }

    fn enter(&mut self, model: &Model, call: &Brief) {
        self.activity.entered(model, &self.order, call);
        match call.action {
            Action::Enqueue(ref command) if call.status == CL_SUCCESS => {
                self.order.enqueue(model, command, &call.also_after)
            }
            // Its waiters can finish before this call returns.
            Action::SetUserEvent { event, status } => self.order.set_user_event(event, status < 0),
            // A callback for SUBMITTED or RUNNING tells nothing, even if it is given CL_COMPLETE.
            Action::EventCallback { event, status, on_status } if on_status == CL_COMPLETE || status < 0 => {
                self.order.learn(event, Witness::Wait);
            }
            Action::MemDestructor(mem) => {
                self.history.users(model, mem).for_each(|point| self.order.learn_point(point))
            }
            _ => {}
        }
    }

    fn leave(&mut self, model: &Model, call: &Brief) {
        // A failed command ends a wait too.
        if !matches!(call.status, CL_SUCCESS | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
            return;
        }
        match &call.action {
            Action::Create(objects) => {
                if let [Object::Event(event)] = objects[..] {
                    self.order.create_user_event(event, call.at);
                }
            }
            Action::Enqueue(command) => {
                self.order.end_enqueue(model, command);
                if command.blocking {
                    let is_weak = command.is_blocking_write();
                    let witness = if is_weak { Witness::BlockingWrite(call.at, command.queue) } else { Witness::Wait };
                    self.order.learn(Event::Command(command.id), witness);
                }
            }
            Action::Finish(queue) => self.order.finish(*queue),
            Action::Wait(events) => events.iter().for_each(|&event| self.order.learn(event, Witness::Wait)),
            &Action::Poll { event, status: CL_COMPLETE } => self.order.learn(event, Witness::Poll(call.at)),
            &Action::Poll { event, status: ..0 } => {
                self.order.fail(event);
                self.order.learn(event, Witness::Wait);
            }
            _ => {}
        }
    }
}
