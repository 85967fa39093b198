//! Two live maps overlap, and one is for writing.

use super::Context;
use super::mappings::Live;
use super::races::{Race, judge_weak};
use crate::collector::Wording;
use crate::order::Point;
use crate::{Rule, words};

/// `point` is the new map's, or `None` if the runtime refused it.
pub fn check(context: &mut Context<'_>, old: &Live, new: &Live, point: Option<&Point>) {
    let (model, activity) = (context.model, context.activity);
    let shared = context.model.first_shared(&old.map.access.region, &new.map.access.region);
    if shared.is_none()
        || !(old.map.access.mode.writes() || new.map.access.mode.writes())
        || (point.is_none() && old.unmap.is_some())
    {
        return;
    }
    let earlier = old.last_side();
    let race = Race { earlier: &earlier, later: &new.map, shared };
    if let Some(witness) = point.and_then(|point| old.ends_before(context.order, point)) {
        return judge_weak(context, &race, witness);
    }
    race.report(context, Rule::OverlappingMaps, None, || {
        let object = words::target(model, new.map.access.target);
        if old.unmap.is_some() {
            let mut wording =
                race.unordered(model, activity, format!("{object} can be mapped again before its unmap has finished"));
            wording.sites.push(words::side(model, &old.map));
            return wording;
        }
        Wording {
            message: format!("two maps of {object} overlap, and one is for writing"),
            fix: "unmap the first before the second, use the first pointer for both, or map both for reading only"
                .to_owned(),
            notes: vec![match point {
                Some(_) => "this runtime accepted the second map; others fail it with CL_INVALID_OPERATION".to_owned(),
                None => "the runtime refused the second map".to_owned(),
            }],
            ..Wording::default()
        }
    });
}
