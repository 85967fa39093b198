//! Gives a command its device times.

use clscope_trace::Times;
use clscope_trace::cl::CL_COMPLETE;

use crate::*;

impl Model {
    pub(super) fn complete(&mut self, process: ProcessId, times: Times, observer: &mut impl Observer) {
        let Some((command, returned)) = self.state.events.timed_command(process, times.command) else {
            return self.note_backlog();
        };
        // The time of its enqueue is lost, and the clocks are matched by that.
        if self.is_before_window(command.call.id) {
            let command = command.clone();
            self.note_backlog();
            observer.progressed(self, &command, Progress::Status(CL_COMPLETE));
            return self.state.events.stop_timing(Event::Command(command.id), observer);
        }
        let (device, event) = (self.queues[command.queue].device, Event::Command(command.id));
        if clock_sync::are_placeholders(times.stamps) {
            self.devices[device].has_false_times = true;
            observer.progressed(self, command, Progress::Status(CL_COMPLETE));
            return self.state.events.stop_timing(event, observer);
        }
        let clock = self.state.clocks.entry(device);
        let last = self.state.queue_ends.entry(command.queue);
        let mut timing = clock.place(times.stamps, command.call.entered..=returned, self.now, last);
        if self.processes[process].is_sampled {
            timing.weight = self.state.events.weight(event);
        }
        let _ = command.timing.set(timing);
        observer.progressed(self, command, Progress::Completed(timing));
        self.state.events.stop_timing(event, observer);
    }
}
