//! Gathers findings, one for each cause.

use std::sync::Arc;

use clscope_model::{CallId, CallRef, Command, FunctionId, MemId, Model, Object, SiteId, StackId, Time, text};
use clscope_trace::Api;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Certainty, Evidence, Finding, Occurrence, Rule, Severity, words};

/// Pairs of sites can be far more than a trace has records, and each finding has its words.
const MAX_FINDINGS_OF_RULE: usize = 2000;
const SIGHTING_STEPS: usize = 16;

/// What makes two calls the same cause.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(Option<SiteId>, Api, Option<FunctionId>, Option<u16>);

impl From<&CallRef> for Place {
    fn from(call: &CallRef) -> Self {
        Self(call.site, call.api, None, None)
    }
}

impl From<&Command> for Place {
    fn from(command: &Command) -> Self {
        let call = command.recorded_by.as_deref().unwrap_or(&command.call);
        Self(call.site, call.api, command.launch().map(|launch| launch.function), None)
    }
}

impl Place {
    /// Wherever a kernel is launched from.
    pub fn of_work(command: &Command) -> Self {
        let Self(site, api, function, _) = command.into();
        Self(site.filter(|_| function.is_none()), api, function, None)
    }
}

/// One time that a rule was broken. It is cheap to make; the words come later, and only for the first.
pub struct Sighting {
    rule: Rule,
    places: (Place, Option<Place>),
    stacks: [Option<StackId>; 2],
    /// A call counts once for a finding, however many ways it breaks the rule.
    trigger: CallId,
    other: Option<CallId>,
    certainty: Certainty,
    count: u64,
    mem: Option<MemId>,
    occurrence: Option<Occurrence>,
    stake_ns: Option<Time>,
}

impl Sighting {
    pub fn at_call(rule: Rule, call: &CallRef) -> Self {
        let places = (call.into(), None);
        Self {
            rule,
            places,
            stacks: [call.stack, None],
            trigger: call.id,
            other: None,
            certainty: Certainty::Certain,
            count: 1,
            mem: None,
            occurrence: None,
            stake_ns: None,
        }
    }

    pub fn at_command(rule: Rule, command: &Command) -> Self {
        let occurrence = Some(Occurrence { command: command.id, earlier: None, mem: None });
        Self { places: (command.into(), None), occurrence, ..Self::at_call(rule, &command.call) }
    }

    pub fn after_call(mut self, call: &CallRef) -> Self {
        (self.places.1, self.stacks[1]) = (Some(call.into()), call.stack);
        self
    }

    /// Whichever of a command buffer's commands race with one outside it, it is the enqueue that lacks an order.
    pub fn between(rule: Rule, earlier: &Command, later: &Command) -> Self {
        let place = |command: &Command| match command.recorded_by {
            Some(_) if earlier.id != later.id => Place::from(&command.call),
            _ => command.into(),
        };
        Self { places: (place(later), Some(place(earlier))), ..Self::at_command(rule, later).after(earlier) }
    }

    pub fn after(mut self, earlier: &Command) -> Self {
        (self.places.1, self.stacks[1]) = (Some(earlier.into()), earlier.call.stack);
        self.other = Some(earlier.call.id);
        self.occurrence = Some(match self.occurrence {
            Some(occurrence) => Occurrence { earlier: Some(earlier.id), ..occurrence },
            None => Occurrence { command: earlier.id, earlier: None, mem: None },
        });
        self
    }

    pub fn on(self, mem: Option<MemId>) -> Self {
        Self { mem, ..self }
    }

    /// Each argument of a kernel is a cause of its own.
    pub fn through(mut self, argument: u16) -> Self {
        self.places.0.3 = Some(argument);
        self
    }

    pub fn certain_if(self, is_certain: bool) -> Self {
        Self { certainty: if is_certain { self.certainty } else { Certainty::Possible }, ..self }
    }

    pub fn costing(self, stake_ns: Time) -> Self {
        Self { stake_ns: Some(stake_ns), ..self }
    }

    /// A prologue lacks most of what surrounded its calls, so it proves nothing but the state in which it leaves things.
    fn is_before_window(&self, model: &Model) -> bool {
        match self.rule {
            Rule::Leak | Rule::NeverReady | Rule::ApiError => false,
            _ => model.is_before_window(self.trigger) && self.other.is_none_or(|other| model.is_before_window(other)),
        }
    }

    pub fn times(self, count: u64) -> Self {
        Self { count, ..self }
    }
}

#[derive(Clone, Default)]
pub struct Wording {
    pub message: String,
    pub fix: String,
    pub notes: Vec<String>,
    pub sites: Vec<Evidence>,
    /// For a race: the earlier and the later command, whose times may be still to come.
    pub racers: Option<[Arc<Command>; 2]>,
}

#[derive(Clone)]
struct Collected {
    first: CallId,
    last: CallId,
    finding: Finding,
    racers: Option<[Arc<Command>; 2]>,
}

/// A place, with the line at which its stack parts from that of the other call. Two bugs that go through the same
/// wrappers differ there, while one bug inside a helper is the same whoever calls the helper.
type Route = (Place, Option<SiteId>);

#[derive(Clone, Default)]
pub struct Collector {
    findings: FxHashMap<(Rule, [Option<Route>; 2]), Collected>,
    /// By rule: how many findings it has, and how many sightings there was no room for.
    counts: FxHashMap<Rule, (usize, u64)>,
    /// The roots of the objects on which commands race.
    raced: FxHashSet<MemId>,
    pub revision: u64,
}

impl Collector {
    pub fn add(&mut self, model: &Model, sighting: Sighting, describe: impl FnOnce() -> Wording) {
        if sighting.is_before_window(model) {
            return;
        }
        let Sighting { rule, places: (a, b), stacks, trigger, certainty, count, mem, occurrence, stake_ns, .. } =
            sighting;
        // In a loop two commands race in both directions, and that is still one cause.
        let [later, earlier] = stacks.map(|stack| model.sites.path(stack).iter().rev().copied());
        let fork = later.zip(earlier).find(|(later, earlier)| later != earlier).unzip();
        let mut key = (rule, [Some((a, fork.0)), b.map(|b| (b, fork.1))]);
        key.1.sort();
        self.revision += 1;
        if occurrence.is_some_and(|occurrence| occurrence.earlier.is_some()) {
            self.raced.extend(mem.map(|mem| model.mems[mem].root));
        }

        model.analyse(SIGHTING_STEPS);
        let known = self.findings.get(&key).map(|old| old.finding.certainty);
        if known.is_none() {
            let (kept, left_out) = self.counts.entry(rule).or_default();
            if *kept == MAX_FINDINGS_OF_RULE {
                return *left_out += 1;
            }
            *kept += 1;
        }
        if known.is_none_or(|known| certainty < known) {
            let Wording { message, fix, notes, mut sites, racers } = describe();
            let recorders: Vec<_> = sites.iter().filter_map(|site| site.recorded_by).collect();
            sites.extend(recorders.into_iter().map(|call| words::call(call, "put that command in the command buffer")));
            let created = mem.and_then(|mem| Some((mem, model.mems[mem].life.created?)));
            if let Some((mem, created)) =
                created.filter(|(_, created)| sites.iter().all(|site| site.call.id != created.id))
            {
                sites.push(words::call(created, format!("created {}", model.label(Object::Mem(mem)))));
            }
            let severity =
                if certainty == Certainty::Certain { rule.severity() } else { rule.severity().max(Severity::Warning) };
            let (first, last, count, occurrences) = match self.findings.remove(&key) {
                Some(old) => (old.first, old.last, old.finding.count, old.finding.occurrences),
                None => (trigger, CallId(u64::MAX), 0, Vec::new()),
            };
            let finding = Finding {
                rule,
                severity,
                certainty,
                count,
                message,
                fix,
                notes,
                sites,
                mem,
                occurrences,
                stake_ns,
                trial: None,
            };
            self.findings.insert(key, Collected { first, last, finding, racers });
        }

        let collected = self.findings.get_mut(&key).expect("it was there, or has just been added");
        if std::mem::replace(&mut collected.last, trigger) != trigger {
            collected.finding.count += count;
            if collected.finding.occurrences.len() < Finding::KEPT_OCCURRENCES {
                collected.finding.occurrences.extend(occurrence.map(|occurrence| Occurrence { mem, ..occurrence }));
            }
        }
    }

    /// The first call that broke `rule`.
    pub fn first_of(&self, rule: Rule) -> Option<CallId> {
        self.findings.iter().filter(|((found, _), _)| *found == rule).map(|(_, collected)| collected.first).min()
    }

    pub fn has_race_on(&self, root: MemId) -> bool {
        self.raced.contains(&root)
    }

    /// The most serious first, and then as they happened.
    pub fn into_findings(mut self, has_own_times: bool) -> Vec<Finding> {
        let mut all: Vec<_> = self.findings.into_iter().collect();
        all.sort_by_key(|(key, collected)| (collected.finding.severity, collected.first, *key));
        let complete = |(_, mut collected): (_, Collected)| {
            collected.finding.notes.extend(collected.racers.as_ref().filter(|_| has_own_times).and_then(this_run));
            if let Some((_, left_out @ 1..)) = self.counts.remove(&collected.finding.rule) {
                collected.finding.notes.push(format!(
                    "a rule has at most {MAX_FINDINGS_OF_RULE} findings, and this one was broken {} in other places",
                    text::counted(left_out, "time")
                ));
            }
            collected.finding
        };
        all.into_iter().map(complete).collect()
    }
}

fn this_run([earlier, later]: &[Arc<Command>; 2]) -> Option<String> {
    let is_map = later.mapping().is_some();
    let (earlier, later) = (earlier.timing.get()?, later.timing.get()?);
    let shared = earlier.ended.min(later.ended) - earlier.started.max(later.started);
    // The mapping outlasts its command, which may take no time at all.
    Some(if is_map && (earlier.started..earlier.ended).contains(&later.ended) {
        format!(
            "in this run the map was made {} before the other had ended",
            text::duration(earlier.ended - later.ended)
        )
    } else if shared > 0 {
        format!("in this run the two overlapped for {}", text::duration(shared))
    } else if later.ended <= earlier.started && later.started < earlier.started {
        "in this run the later one ran first".to_owned()
    } else {
        format!("in this run the two happened to miss each other, by {}", text::duration(-shared))
    })
}
