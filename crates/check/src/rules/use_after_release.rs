//! A handle is used after the program's own last release of it.

use clscope_model::{Argument, CallRef, KernelId, Lifetime, MemKind, Object, StaleHandle};
use clscope_trace::Api;
use clscope_trace::api::Role;

use super::*;
use crate::{Rule, words};

#[derive(Default)]
pub struct UseAfterRelease;

impl Detector for UseAfterRelease {
    /// A call with such a handle may well crash, so it is judged at its entry where that is possible.
    fn entered(&mut self, context: &mut Context<'_>, call: &Call) {
        check_handles(context, call);
        if matches!(call.at.api, Api::clEnqueueNDRangeKernel | Api::clEnqueueTask)
            && let Some(Object::Kernel(kernel)) = context.model.resolve(call.process, call.args().values[1].handle())
        {
            check_arguments(context, call, kernel);
        }
    }

    fn returned(&mut self, context: &mut Context<'_>, call: &Call) {
        check_handles(context, call);
    }
}

#[inline]
fn check_handles(context: &mut Context<'_>, call: &Call) {
    let model = context.model;
    for &StaleHandle { object, life } in &call.stale {
        let is_release = call.at.api.role() == Role::Release;
        let is_handed_out = |outer: &Call| {
            outer.at.thread == call.at.thread && outer.at.api.role() == Role::Callback && outer.subject == Some(object)
        };
        let is_borrowed = life.lent || model.calls_in_flight().any(is_handed_out);
        // An unrecorded function can have made a new object at the old address.
        let may_be_another = !model.processes[call.process].unseen_functions.is_empty() && !call.failed();
        if (is_release || !is_borrowed) && !may_be_another {
            let (verb, fix) = match is_release {
                true => ("releases", "remove this release, or retain it once for each owner"),
                false => ("uses", "release it only after its last use, or retain it for as long as it is needed"),
            };
            let message = || format!("{} {verb} {} after its last release", call.at.api.name(), model.label(object));
            report(context, call.at, object, life, true, || (message(), format!("{verb} it"), fix.to_owned()));
        }
    }
}

fn check_arguments(context: &mut Context<'_>, call: &Call, kernel: KernelId) {
    let model = context.model;
    let function = &model.functions[model.kernels[kernel].function];
    for (index, argument) in model.kernels[kernel].arguments.iter().enumerate() {
        let Some(mem) =
            argument.mem().filter(|&mem| model.mems[mem].life.released.is_some() && !model.mems[mem].life.lent)
        else {
            continue;
        };
        let is_known = function.parameter(index).is_some() || matches!(argument, Argument::Pointer(..));
        report(context, call.at, Object::Mem(mem), model.mems[mem].life, is_known, || {
            let (name, parameter) = (model.label(Object::Kernel(kernel)), function.parameter_name(index));
            let gone = if model.mems[mem].kind == MemKind::Svm { "freed" } else { "released" };
            (
                format!("{name} is launched with {}, which has been {gone}", model.label(Object::Mem(mem))),
                format!("has it as argument `{parameter}`"),
                "keep it until after the launch, or set the argument again: a kernel does not retain its arguments"
                    .to_owned(),
            )
        });
    }
}

/// `describe` gives the message, the call's label and the fix.
fn report(
    context: &mut Context<'_>,
    call: CallRef,
    object: Object,
    life: Lifetime,
    is_certain: bool,
    describe: impl FnOnce() -> (String, String, String),
) {
    let Some(released) = life.released else { return };
    let mem = if let Object::Mem(mem) = object { Some(mem) } else { None };
    context.report(
        Sighting::at_call(Rule::UseAfterRelease, &call).after_call(&released).on(mem).certain_if(is_certain),
        || {
            let (message, label, fix) = describe();
            let mut sites = vec![words::call(call, label), words::call(released, "gave up the last reference")];
            sites.extend(life.created.map(|created| words::call(created, "created it")));
            let doubt = "this assumes that the argument is a memory object, and not a number that equals one's handle";
            Wording {
                message,
                fix,
                sites,
                notes: (!is_certain).then(|| doubt.to_owned()).into_iter().collect(),
                racers: None,
            }
        },
    );
}
