//! Drives the order and the rules from a model's calls.

use std::collections::VecDeque;

use clscope_model::text::counted;
use clscope_model::{Action, Call, Command, Event, Model, Note, Object, Observer, Operation, Progress, QueueId, Time};
use clscope_time::Analyst;
use clscope_trace::cl::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_SUCCESS};
use rustc_hash::FxHashMap;

use crate::activity::Activity;
use crate::collector::{Collector, MAX_FINDINGS_OF_RULE};
use crate::coverage::Counter;
use crate::history::History;
use crate::order::{Order, Placed, Point, Witness};
use crate::rules::{Context, Detector, Rules, stalls};
use crate::sequencer::{CallSummary, Sequencer, Step};
use crate::{Coverage, Finding, Postmortem, Rule, Suppressions};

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
    counter: Counter,
    /// By queue: each `clEnqueueSVMFree` whose callback is still to come, by its first pointer.
    free_callbacks: FxHashMap<QueueId, VecDeque<(u64, Point)>>,
    is_finished: bool,
}

impl Observer for Checker {
    fn entered(&mut self, model: &Model, call: &Call) {
        self.with_rules(model, |rules, context| rules.entered(context, call));
        self.counter.entered(model, call);
        self.analyst.entered(model, call);
        self.sequencer.entered(model, call);
        self.advance(model, model.now);
    }

    fn returned(&mut self, model: &Model, call: &Call) {
        self.with_rules(model, |rules, context| rules.returned(context, call));
        self.counter.returned(model, call);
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
        match note {
            Note::Changed(change) => self.sequencer.push(Step::HostChanged(change.clone())),
            &Note::Unreadable(call) => self.collector.go_blind(call),
            _ => {}
        }
    }

    fn ticked(&mut self, model: &Model) {
        self.analyst.ticked(model);
        self.advance(model, model.now);
    }
}

impl Checker {
    /// It still gives the findings that `suppressions` hide, and also those that would otherwise stand behind them.
    pub fn new(suppressions: &Suppressions) -> Self {
        Self { analyst: Analyst::for_advice(), history: History::new(suppressions.clone()), ..Self::default() }
    }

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
        // What the program left undone at its end is known only if all that it did has been understood.
        self.rules.conclude(context, self.is_finished && self.collector.blind_from.is_none());
        self.analyst.stalls(model).iter().for_each(|stall| stalls::report(context, stall));
        collector.into_findings(model.altered_times().is_none())
    }

    /// What has been checked so far. `findings` are those of [`Self::findings`].
    pub fn coverage(&self, model: &Model, findings: &[Finding]) -> Coverage {
        let mut coverage = self.counter.coverage(model, self.is_finished);
        let omissions = &mut coverage.omissions;
        omissions.extend(self.collector.omissions.iter().map(|&sentence| sentence.to_owned()));
        omissions.extend(self.collector.blind_from.map(|call| {
            format!("nothing is reported from call {call} on, since what was skipped could explain any finding")
        }));
        omissions.extend((self.order.unchecked > 0).then(|| {
            let commands = counted(self.order.unchecked, "command");
            format!("{commands} could not be checked, for following a failed command or having no known place")
        }));
        let is_full = |rule: &&Rule| findings.iter().filter(|it| it.rule == **rule).count() >= MAX_FINDINGS_OF_RULE;
        omissions.extend(Rule::ALL.iter().filter(is_full).map(|rule| {
            format!("{} has reached the limit of {MAX_FINDINGS_OF_RULE} findings, and more are only counted", rule.id())
        }));
        coverage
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
        let Self { order, activity, history, collector, rules, free_callbacks, .. } = self;
        rules.step(&mut Context { model, order, activity, findings: collector }, history, step);
        // The waits from before a window are lost, so whatever was free to run by then counts as waited for.
        let is_settled =
            matches!(step, Step::Entered(call) | Step::Returned(call) if model.is_before_window(call.at.id));
        while let Some(placed) = order.next_placed() {
            if is_settled {
                order.learn_point(&placed.point);
            }
            if let Operation::FreeByCallback { first_pointer } = placed.command.operation {
                free_callbacks
                    .entry(placed.command.queue)
                    .or_default()
                    .push_back((first_pointer, placed.point.clone()));
            }
            let context = &mut Context { model, order, activity, findings: collector };
            match placed.command.parts() {
                Some(parts) => parts.iter().for_each(|part| {
                    rules.placed(context, history, &Placed { command: part.clone(), ..placed.clone() })
                }),
                None => rules.placed(context, history, &placed),
            }
        }
    }

    fn enter(&mut self, model: &Model, call: &CallSummary) {
        self.activity.entered(model, &self.order, call);
        match call.action {
            Action::Enqueue(ref command) if call.status == CL_SUCCESS => {
                // The unknown event may be a user event, which can come after anything.
                if command.waits_for_unseen && model.processes[model.queues[command.queue].process].has_skipped_objects
                {
                    self.collector.go_blind(call.at.id);
                }
                self.order.enqueue(model, command, &call.also_after)
            }
            // Its waiters can finish before this call returns.
            Action::SetUserEvent { event, status } => self.order.set_user_event(event, status < 0),
            // A callback for SUBMITTED or RUNNING tells nothing, even if it is given CL_COMPLETE.
            Action::EventCallback { event, status, on_status } if on_status == CL_COMPLETE || status < 0 => {
                self.order.learn(event, Witness::Wait);
            }
            Action::MemDestructor(mem) => {
                let users = self.history.users(model, self.order.chains(), mem);
                users.iter().for_each(|point| self.order.learn_point(point))
            }
            Action::SvmFreeCallback { queue, first_pointer } => {
                let pending = self.free_callbacks.entry(queue).or_default();
                let at = pending.iter().position(|&(pointer, _)| first_pointer == pointer || first_pointer == 0);
                model.spend(at.unwrap_or(pending.len()) / 4);
                if let Some((_, point)) = at.and_then(|at| pending.remove(at)) {
                    self.order.learn_point(&point);
                }
            }
            Action::Release { object: Object::Queue(queue), last: true } => self.order.release_queue(queue),
            Action::Skipped(ref objects) => self.skip(model, call, objects),
            _ => {}
        }
    }

    /// A skipped call is taken to wait for every command, which is the most that it can do to their order. But it could
    /// also hold commands back or let them go, and nothing can stand in for that.
    fn skip(&mut self, model: &Model, call: &CallSummary, objects: &[Object]) {
        let orders_later = |object: &Object| {
            matches!(object, Object::Event(Event::User(_)) | Object::Semaphore(_) | Object::CommandBuffer(_))
        };
        if self.order.held_commands().next().is_some() || objects.iter().any(orders_later) {
            self.collector.go_blind(call.at.id);
        }
        self.order.finish_all(model);
    }

    fn leave(&mut self, model: &Model, call: &CallSummary) {
        if let Action::Skipped(objects) = &call.action {
            return self.skip(model, call, objects);
        }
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
                let is_synchronous = model.queues[command.queue].is_synchronous();
                if command.blocking || is_synchronous {
                    let is_weak = command.is_blocking_write() && !is_synchronous;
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
