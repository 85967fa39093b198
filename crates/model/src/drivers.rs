//! What a user should know about the drivers of a trace, in order to trust its times.

use clscope_trace::cl::*;

use crate::{Device, Model};

impl Model {
    /// One sentence for each thing that a driver did to the times, or that taking them cost.
    pub fn driver_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (_, queue) in self.queues.iter() {
            let device = &self.devices[queue.device];
            let is_forced = queue.properties & CL_QUEUE_PROFILING_ENABLE == 0 && self.processes[queue.process].timing;
            let costs = is_forced.then(|| cost_of_profiling(device, self.is_sampled())).flatten();
            for words in
                [costs, device.has_false_times.then_some(FALSE_TIMES), device.has_two_clocks.then_some(TWO_CLOCKS)]
                    .into_iter()
                    .flatten()
            {
                if !notes.contains(&(device.name.as_str(), words)) {
                    notes.push((device.name.as_str(), words));
                }
            }
        }
        notes.into_iter().map(|(device, words)| format!("the driver of {device} {words}")).collect()
    }
}

fn cost_of_profiling(device: &Device, is_sampled: bool) -> Option<&'static str> {
    match device.platform.as_str() {
        RUSTICL_PLATFORM if device.device_type & CL_DEVICE_TYPE_GPU != 0 => Some(
            "waits after each command while times are taken, so less overlaps than would untraced; --no-timing avoids \
             that",
        ),
        ROCM_PLATFORM | RUSTICL_PLATFORM | CLVK_PLATFORM if is_sampled => {
            Some("profiles every command of a queue, so sampling saves little there; --no-timing avoids the cost")
        }
        _ => None,
    }
}

const FALSE_TIMES: &str = "gave some commands times that cannot be their own, such as placeholders or those of a whole \
                           batch; they were set aside, and a batch's time counts for its first kernel";
const TWO_CLOCKS: &str = "stamps a command's run by another clock than its enqueue; durations are exact, but the delay \
                          before a start is an estimate";
