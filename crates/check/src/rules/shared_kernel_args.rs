//! Threads set one kernel's arguments at once, or one replaces an argument between another's set and launch.

use clscope_model::{Action, Argument, CallRef, KernelId, Object, Table};
use clscope_trace::Api;

use super::*;
use crate::words;

const FIX: &str = "give each thread a kernel object of its own, or hold one lock from the first argument to the launch";

#[derive(Default)]
pub struct SharedKernelArgs {
    kernels: Table<KernelId, KernelUse>,
}

#[derive(Default)]
struct KernelUse {
    /// The calls that are not thread-safe on it and have not returned.
    in_flight: Vec<CallRef>,
    /// The arguments that threads have set since their own last launch.
    intents: Vec<Intent>,
}

struct Intent {
    index: usize,
    value: Argument,
    set: CallRef,
    replaced: Option<CallRef>,
}

fn unsafe_use(call: &Call) -> Option<KernelId> {
    use Api::*;
    match (call.at.api, call.subject) {
        (
            clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetKernelArgMemPointerINTEL
            | clSetKernelArgDevicePointerEXT
            | clSetKernelExecInfo
            | clCloneKernel,
            Some(Object::Kernel(kernel)),
        ) => Some(kernel),
        _ => None,
    }
}

impl Detector for SharedKernelArgs {
    fn entered(&mut self, context: &mut Context<'_>, call: &Call) {
        let (model, Some(kernel)) = (context.model, unsafe_use(call)) else { return };
        let in_flight = &mut self.kernels.entry(kernel).in_flight;
        model.spend(in_flight.len() / 2);
        let clashes = |other: &&CallRef| {
            other.thread != call.at.thread && (other.api, call.at.api) != (Api::clCloneKernel, Api::clCloneKernel)
        };
        if let Some(other) = in_flight.iter().find(clashes) {
            context.report(Sighting::at_call(Rule::SharedKernelArgs, &call.at).after_call(other), || Wording {
                message: format!("two threads change {} at once", model.label(Object::Kernel(kernel))),
                fix: FIX.to_owned(),
                notes: vec!["these are the only calls of OpenCL that are not thread-safe on one object".to_owned()],
                sites: [(call.at, "began"), (*other, "had not returned")]
                    .map(|(call, what)| words::call(call, format!("on thread {} {what}", call.thread)))
                    .into(),
                racers: None,
            });
        }
        in_flight.push(call.at);
    }

    fn returned(&mut self, context: &mut Context<'_>, call: &Call) {
        if let Some(kernel) = unsafe_use(call) {
            self.kernels.entry(kernel).in_flight.retain(|other| other.id != call.at.id);
        }
        // A skipped call may have been the launch.
        if let Action::Skipped(objects) = &call.action {
            for object in objects {
                if let &Object::Kernel(kernel) = object {
                    self.kernels.entry(kernel).intents.clear();
                }
            }
        }
        // The launch that such an argument was meant for may have come before the window too.
        if let Action::SetArgument { kernel, index } = call.action
            && !context.model.is_before_window(call.at.id)
        {
            let intents = &mut self.kernels.entry(kernel).intents;
            context.model.spend(intents.len() / 2);
            intents.retain(|intent| (intent.index, intent.set.thread) != (index, call.at.thread));
            intents
                .iter_mut()
                .filter(|intent| intent.index == index)
                .for_each(|intent| intent.replaced = Some(call.at));
            intents.push(Intent {
                index,
                value: context.model.kernels[kernel].arguments[index].clone(),
                set: call.at,
                replaced: None,
            });
        }
        let Some((command, launch)) = call.command().and_then(|command| Some((command, command.launch()?))) else {
            return;
        };
        let model = context.model;
        model.spend(self.kernels.entry(launch.kernel).intents.len() / 2);
        for intent in
            self.kernels.entry(launch.kernel).intents.extract_if(.., |intent| intent.set.thread == call.at.thread)
        {
            let Some(replaced) = intent.replaced.filter(|_| launch.arguments.get(intent.index) != Some(&intent.value))
            else {
                continue;
            };
            context.report(Sighting::at_command(Rule::SharedKernelArgs, command).after_call(&replaced), || {
                let parameter = model.functions[launch.function].parameter_name(intent.index);
                Wording {
                    message: format!(
                        "{} is launched with argument `{parameter}` as another thread set it",
                        words::name(model, command)
                    ),
                    fix: FIX.to_owned(),
                    notes: vec!["a kernel object has one set of arguments, whichever thread set them".to_owned()],
                    sites: vec![
                        words::command(command, &format!("launches it from thread {}", call.at.thread)),
                        words::call(replaced, format!("on thread {} replaced the argument", replaced.thread)),
                        words::call(intent.set, format!("on thread {} had set it", intent.set.thread)),
                    ],
                    racers: None,
                }
            });
        }
    }
}
