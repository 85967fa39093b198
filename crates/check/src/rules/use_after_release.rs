//! A handle is used after the program's own last release of it.

use clscope_model::{Argument, Dangling, Lifetime, Object, Reference, StaleHandle};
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
    fn row(&mut self, context: &mut Context<'_>, _: &mut History, row: &Row) {
        match row {
            // A call with such a handle may well crash, so it is judged at its entry too.
            Row::Entered(call) | Row::Returned(call) => check_handles(context, call),
            Row::Dangling(dangling) => check_dangling(context, dangling),
            _ => {}
        }
    }
}

fn is_release(call: &Call) -> bool {
    let api = call.at.api;
    api.role() == Role::Release || api == Api::clEnqueueSVMFree || api.freed_pointer().is_some()
}

/// Whether it is a fault for a call to name a handle that the program has released.
pub fn is_misuse(model: &Model, call: &Call, &StaleHandle { object, life, is_borrowed }: &StaleHandle) -> bool {
    // An unrecorded function can have made a new object at the old address, and so can a skipped one.
    let may_be_another = life.is_uncounted || (model.processes[call.process].may_make_unseen(object) && !call.failed());
    (is_release(call) || !is_borrowed) && !may_be_another && life.released.is_some()
}

fn check_handles(context: &mut Context<'_>, call: &Call) {
    let model = context.model;
    for &StaleHandle { object, life, .. } in call.stale.iter().filter(|stale| is_misuse(model, call, stale)) {
        let (verb, fix) = match is_release(call) {
            true => ("releases", "remove this release, or retain it once for each owner"),
            false => ("uses", "release it only after its last use, or retain it for as long as it is needed"),
        };
        let doubt = (!is_release(call) && life.lender.is_some()).then_some(KEPT_ALIVE);
        report(context, call.at, object, life, doubt, || Wording {
            message: format!(
                "{} {verb} {} after its last release",
                call.at.api.name(),
                words::label_made_by(object, life.created)
            ),
            fix: fix.to_owned(),
            sites: vec![words::call(call.at, format!("{verb} it"))],
            ..Wording::default()
        });
    }
}

fn check_dangling(context: &mut Context<'_>, &Dangling { call, object, life, ref reference }: &Dangling) {
    let model = context.model;
    let process = &model.processes[model.threads[call.thread].process];
    let &Reference::Argument { kernel, index, ref value, recorded_by } = reference else {
        if !process.has_skipped_calls && !process.may_make_unseen(object) {
            report(context, call, object, life, Some(NOT_REUSED), || Wording {
                message: format!("{} uses {} after it was freed", call.api.name(), words::label(model, object)),
                fix: "free it only after its last use".to_owned(),
                sites: vec![words::call(call, "uses it")],
                ..Wording::default()
            });
        }
        return;
    };
    if life.lender.is_some() || life.is_uncounted || process.unseen_setter().is_some() {
        return;
    }
    let function = &model.functions[model.kernels[kernel].function];
    let is_known = function.parameter(index).is_some() || !matches!(value, Argument::Mem(_));
    report(context, call, object, life, (!is_known).then_some(GUESSED), || {
        let (name, parameter) = (words::label(model, Object::Kernel(kernel)), function.parameter_name(index));
        let gone = if matches!(value, Argument::Pointer(..)) { "freed" } else { "released" };
        let fix = match recorded_by {
            Some(_) => "keep it for as long as the command buffer is run, which does not retain its kernels' arguments",
            None => "keep it until after the launch, or set the argument again: a kernel does not retain its arguments",
        };
        let site = words::call(call, format!("has it as argument `{parameter}`"));
        Wording {
            message: format!("{name} is launched with {}, which has been {gone}", words::label(model, object)),
            fix: fix.to_owned(),
            sites: vec![Evidence { recorded_by, ..site }],
            ..Wording::default()
        }
    });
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
