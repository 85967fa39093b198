//! A handle is used after the program's own last release of it.

use clscope_model::{Argument, CallRef, Kernel, KernelId, Lifetime, Object, StaleHandle};
use clscope_trace::Api;
use clscope_trace::api::Role;

use super::*;
use crate::{Rule, words};

const KEPT_ALIVE: &str =
    "this assumes that nothing else keeps it alive; the object whose query handed it out is gone too";
const GUESSED: &str = "this assumes that the argument is a memory object, and not a number that equals one's handle";

#[derive(Default)]
pub struct UseAfterRelease;

impl Detector for UseAfterRelease {
    /// A call with such a handle may well crash, so it is judged at its entry where that is possible.
    fn entered(&mut self, context: &mut Context<'_>, call: &Call) {
        check_handles(context, call);
        if matches!(call.at.api, Api::clEnqueueNDRangeKernel | Api::clEnqueueTask)
            && let Some(Object::Kernel(kernel)) = context.model.resolve(call.process, call.given(1).handle())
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
        let is_release = call.at.api.role() == Role::Release
            || matches!(
                call.at.api,
                Api::clSVMFree | Api::clEnqueueSVMFree | Api::clMemFreeINTEL | Api::clMemBlockingFreeINTEL
            );
        let is_handed_out = |outer: &Call| {
            outer.at.thread == call.at.thread && outer.at.api.role() == Role::Callback && outer.subject == Some(object)
        };
        let is_borrowed = is_lent(model, call, &life) || model.calls_in_flight().any(is_handed_out);
        // An unrecorded function can have made a new object at the old address.
        let may_be_another =
            model.processes[call.process].unseen_functions.iter().any(|name| !name.starts_with("clCommand"))
                && !call.failed();
        if (is_release || !is_borrowed) && !may_be_another {
            let (verb, fix) = match is_release {
                true => ("releases", "remove this release, or retain it once for each owner"),
                false => ("uses", "release it only after its last use, or retain it for as long as it is needed"),
            };
            let message = || format!("{} {verb} {} after its last release", call.at.api.name(), model.label(object));
            report(
                context,
                call.at,
                object,
                life,
                (!is_release && life.lender.is_some()).then_some(KEPT_ALIVE),
                || (message(), format!("{verb} it"), fix.to_owned()),
            );
        }
    }
}

fn is_lent(model: &Model, call: &Call, life: &Lifetime) -> bool {
    let lives = |lender: &Lifetime| lender.released.is_none() || lender.lender.is_some();
    life.lender.is_some_and(|lender| call.depth > 0 || model.lifetime(lender).is_some_and(lives))
}

fn check_arguments(context: &mut Context<'_>, call: &Call, kernel: KernelId) {
    let model = context.model;
    let function = &model.functions[model.kernels[kernel].function];
    let Kernel { arguments, samplers, .. } = &model.kernels[kernel];
    let mems = arguments.iter().enumerate().filter_map(|(index, argument)| Some((index, Object::Mem(argument.mem()?))));
    for (index, object) in mems.chain(samplers.iter().map(|&(index, sampler)| (index, Object::Sampler(sampler)))) {
        let Some(&life) = model.lifetime(object).filter(|life| life.released.is_some() && life.lender.is_none()) else {
            continue;
        };
        let is_known = function.parameter(index).is_some() || !matches!(arguments[index], Argument::Mem(_));
        report(context, call.at, object, life, (!is_known).then_some(GUESSED), || {
            let (name, parameter) = (model.label(Object::Kernel(kernel)), function.parameter_name(index));
            let gone = if matches!(arguments[index], Argument::Pointer(..)) { "freed" } else { "released" };
            (
                format!("{name} is launched with {}, which has been {gone}", model.label(object)),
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
    doubt: Option<&str>,
    describe: impl FnOnce() -> (String, String, String),
) {
    let Some(released) = life.released else { return };
    let mem = if let Object::Mem(mem) = object { Some(mem) } else { None };
    context.report(
        Sighting::at_call(Rule::UseAfterRelease, &call).after_call(&released).on(mem).certain_if(doubt.is_none()),
        || {
            let (message, label, fix) = describe();
            let mut sites = vec![words::call(call, label), words::call(released, "gave up the last reference")];
            sites.extend(life.created.map(|created| words::call(created, "created it")));

            Wording { message, fix, sites, notes: doubt.map(str::to_owned).into_iter().collect(), racers: None }
        },
    );
}
