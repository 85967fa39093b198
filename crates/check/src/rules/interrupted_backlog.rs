//! The program is stopped while its host is far ahead of the device. The time analysis cannot see that, since the
//! commands of the backlog never get times.

use clscope_model::Time;
use clscope_model::text::{counted, duration};
use clscope_trace::Outcome;

use super::*;
use crate::words;

/// SIGINT, SIGKILL and SIGTERM, which come from the user or from a system that is out of memory.
const STOPPING_SIGNALS: [i32; 3] = [2, 9, 15];
const MIN_COMMANDS: usize = 100;
const MIN_LAG_NS: Time = 500_000_000;

#[derive(Default)]
pub struct InterruptedBacklog;

impl Detector for InterruptedBacklog {
    fn conclude(&self, context: &mut Context<'_>, is_finished: bool) {
        let (model, activity) = (context.model, context.activity);
        let was_stopped =
            matches!(model.outcome, Some(Outcome::Signalled(signal)) if STOPPING_SIGNALS.contains(&signal));
        if !is_finished || !was_stopped || model.calls_in_flight().any(|call| call.is_blocking()) {
            return;
        }
        // Only flushed commands are polled, so only those are known not to have ended.
        let is_pending = |command: &&Arc<Command>| {
            model.processes[context.process_of(command)].has_all_times()
                && activity.is_flushed(command)
                && context.order.is_unseen(command)
        };
        let pending: Vec<_> = model.leftovers.untimed_commands.iter().filter(is_pending).collect();
        let Some(&oldest) = pending.iter().min_by_key(|command| command.id) else { return };
        // A device that has finished nothing since then is stuck, and is not merely behind.
        let lag_ns = activity.free_since(oldest) - oldest.call.entered;
        if pending.len() < MIN_COMMANDS || lag_ns < MIN_LAG_NS {
            return;
        }
        context.report(Sighting::at_command(Rule::QueueBacklog, oldest), || Wording {
            message: format!(
                "the host was {} and {} ahead of the device when the program was stopped",
                counted(pending.len() as u64, "command"),
                duration(lag_ns)
            ),
            fix: "wait now and then, as for the event of the round before last".to_owned(),
            notes: vec!["each pending command holds memory, and keeps the objects that it uses alive".to_owned()],
            sites: vec![words::command(oldest, "enqueues the oldest of them")],
            ..Wording::default()
        });
    }
}
