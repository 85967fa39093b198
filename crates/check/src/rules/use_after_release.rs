//! A handle is used after the program's own last release of it.

use clscope_model::{Argument, CallRef, Kernel, KernelId, Lifetime, Object, Operation, SamplerId, StaleHandle};
use clscope_trace::Api;
use clscope_trace::api::Role;

use super::*;
use crate::{Evidence, Rule, words};

const KEPT_ALIVE: &str =
    "this assumes that nothing else keeps it alive; the object whose query handed it out is gone too";
const GUESSED: &str = "this assumes that the argument is a memory object, and not a number that equals one's handle";
const NOT_REUSED: &str = "this assumes that the address has not been given to ordinary host memory since";

#[derive(Default)]
pub struct UseAfterRelease;

impl Detector for UseAfterRelease {
    /// A call with such a handle may well crash, so it is judged at its entry where that is possible.
    fn entered(&mut self, context: &mut Context<'_>, call: &Call) {
        use Api::*;
        check_handles(context, call);
        let model = context.model;
        let object = |index| model.resolve(call.process, call.given(index).handle());
        match call.at.api {
            clEnqueueNDRangeKernel | clEnqueueTask if let Some(Object::Kernel(kernel)) = object(1) => {
                let Kernel { arguments, samplers, .. } = &model.kernels[kernel];
                check_arguments(context, call, kernel, arguments, samplers, None);
            }
            clEnqueueCommandBufferKHR if let Some(Object::CommandBuffer(buffer)) = object(2) => {
                for recorded in model.command_buffers[buffer].recorded.iter().take_while(|_| model.is_analysing()) {
                    if let Operation::Launch(launch) = &recorded.operation {
                        model.analyse(launch.arguments.len());
                        check_arguments(context, call, launch.kernel, &launch.arguments, &[], Some(recorded.call));
                    }
                }
            }
            clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => check_copy(context, call),
            clEnqueueSVMMemFill | clEnqueueMemFillINTEL | clEnqueueMemsetINTEL => check_pointer(context, call, 1),
            clEnqueueSVMMap => check_pointer(context, call, 3),
            _ => {}
        }
    }

    fn returned(&mut self, context: &mut Context<'_>, call: &Call) {
        check_handles(context, call);
    }
}

fn is_release(call: &Call) -> bool {
    use Api::*;
    call.at.api.role() == Role::Release
        || matches!(call.at.api, clSVMFree | clEnqueueSVMFree | clMemFreeINTEL | clMemBlockingFreeINTEL)
}

/// Whether it is a fault for a call to name a handle that the program has released.
pub fn is_misuse(model: &Model, call: &Call, &StaleHandle { object, life }: &StaleHandle) -> bool {
    let is_handed_out = |outer: &Call| {
        outer.at.thread == call.at.thread && outer.at.api.role() == Role::Callback && outer.subject == Some(object)
    };
    let lives = |lender: &Lifetime| lender.released.is_none() || lender.lender.is_some();
    let is_lent = life.lender.is_some_and(|lender| call.depth > 0 || model.lifetime(lender).is_some_and(lives));
    let is_borrowed = is_lent || model.calls_in_flight().any(is_handed_out);
    // An unrecorded function can have made a new object at the old address, and so can a skipped one.
    let may_be_another = life.is_uncounted || (model.processes[call.process].may_make_unseen(object) && !call.failed());
    (is_release(call) || !is_borrowed) && !may_be_another && life.released.is_some()
}

#[inline]
fn check_handles(context: &mut Context<'_>, call: &Call) {
    let model = context.model;
    for &StaleHandle { object, life } in call.stale.iter().filter(|stale| is_misuse(model, call, stale)) {
        let (verb, fix) = match is_release(call) {
            true => ("releases", "remove this release, or retain it once for each owner"),
            false => ("uses", "release it only after its last use, or retain it for as long as it is needed"),
        };
        let doubt = (!is_release(call) && life.lender.is_some()).then_some(KEPT_ALIVE);
        report(context, call.at, object, life, doubt, || Wording {
            message: format!("{} {verb} {} after its last release", call.at.api.name(), model.label(object)),
            fix: fix.to_owned(),
            sites: vec![words::call(call.at, format!("{verb} it"))],
            ..Wording::default()
        });
    }
}

/// Either side of a copy may be ordinary host memory, but a program has no reason to make both so.
fn check_copy(context: &mut Context<'_>, call: &Call) {
    let (model, sides) = (context.model, [2, 3].map(|index| call.given(index).int()));
    if sides.iter().all(|&address| model.svm_at(call.process, address).is_none()) {
        let freed = sides.iter().rev().find_map(|&address| model.freed_svm_at(call.process, address));
        freed.into_iter().for_each(|(mem, _)| report_freed(context, call, Object::Mem(mem)));
    }
}

/// With system SVM any host memory will do, so only the very address that was freed is suspect.
fn check_pointer(context: &mut Context<'_>, call: &Call, index: usize) {
    if let Some((mem, 0)) = context.model.freed_svm_at(call.process, call.given(index).int()) {
        report_freed(context, call, Object::Mem(mem));
    }
}

fn report_freed(context: &mut Context<'_>, call: &Call, object: Object) {
    let (model, process) = (context.model, &context.model.processes[call.process]);
    let may_be_another = process.has_skipped_calls || process.may_make_unseen(object);
    let Some(&life) = model.lifetime(object).filter(|_| !may_be_another) else { return };
    report(context, call.at, object, life, Some(NOT_REUSED), || Wording {
        message: format!("{} uses {} after it was freed", call.at.api.name(), model.label(object)),
        fix: "free it only after its last use".to_owned(),
        sites: vec![words::call(call.at, "uses it")],
        ..Wording::default()
    });
}

/// `recorded_by` is the call that put the launch in a command buffer.
fn check_arguments(
    context: &mut Context<'_>,
    call: &Call,
    kernel: KernelId,
    arguments: &[Argument],
    samplers: &[(usize, SamplerId)],
    recorded_by: Option<CallRef>,
) {
    let model = context.model;
    let function = &model.functions[model.kernels[kernel].function];
    for argument in arguments {
        if let &Argument::Pointer(address, None) = argument
            && let Some((mem, 0)) = model.freed_svm_at(call.process, address)
        {
            report_freed(context, call, Object::Mem(mem));
        }
    }
    let mems = arguments.iter().enumerate().filter_map(|(index, argument)| Some((index, Object::Mem(argument.mem()?))));
    for (index, object) in mems.chain(samplers.iter().map(|&(index, sampler)| (index, Object::Sampler(sampler)))) {
        let is_gone = |life: &&Lifetime| life.released.is_some() && life.lender.is_none() && !life.is_uncounted;
        let Some(&life) = model.lifetime(object).filter(is_gone) else { continue };
        if model.processes[call.process].unseen_setter().is_some() {
            continue;
        }
        let is_known = function.parameter(index).is_some() || !matches!(arguments[index], Argument::Mem(_));
        report(context, call.at, object, life, (!is_known).then_some(GUESSED), || {
            let (name, parameter) = (model.label(Object::Kernel(kernel)), function.parameter_name(index));
            let gone = if matches!(arguments[index], Argument::Pointer(..)) { "freed" } else { "released" };
            let fix = match recorded_by {
                Some(_) => {
                    "keep it for as long as the command buffer is run, which does not retain its kernels' arguments"
                }
                None => {
                    "keep it until after the launch, or set the argument again: a kernel does not retain its arguments"
                }
            };
            let site = words::call(call.at, format!("has it as argument `{parameter}`"));
            Wording {
                message: format!("{name} is launched with {}, which has been {gone}", model.label(object)),
                fix: fix.to_owned(),
                sites: vec![Evidence { recorded_by, ..site }],
                ..Wording::default()
            }
        });
    }
}

/// Adds the release, the creation and the doubt to what `describe` gives.
fn report(
    context: &mut Context<'_>,
    call: CallRef,
    object: Object,
    life: Lifetime,
    doubt: Option<&str>,
    describe: impl FnOnce() -> Wording,
) {
    let Some(released) = life.released else { return };
    let mem = if let Object::Mem(mem) = object { Some(mem) } else { None };
    let sighting = Sighting::at_call(Rule::UseAfterRelease, &call).after_call(&released).on(mem);
    context.report(sighting.certain_if(doubt.is_none()), || {
        let mut wording = describe();
        wording.sites.push(words::call(released, "gave up the last reference"));
        wording.sites.extend(life.created.map(|created| words::call(created, "created it")));
        wording.notes.extend(doubt.map(str::to_owned));
        wording
    });
}
