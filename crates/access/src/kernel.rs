//! What is known of one kernel, and of each of its launches.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::analysis::terms::Node;
use crate::analysis::{Site, Summary};
use crate::code::Location;
use crate::ir::{Direction, Parameter, WorkItem};
use crate::launch::{Argument, Evaluator, Launch};
use crate::preprocess::limits;
use crate::reading::Reading;
use crate::{Assurance, Element, Footprint, Habits, Place, Touch};

/// The distinct launches of one kernel whose footprints are kept.
const MAX_CACHED: usize = 1024;
/// A kernel whose launches all differ, and each take many steps, is worked out coarsely once it has run up this debt.
const MAX_DEBT: usize = 20_000_000;
/// Past this one, its own arrays are checked in only some of its launches.
const MAX_BOUNDS_DEBT: usize = 5_000_000;
const STEPS_ALLOWED: usize = 1000;

/// What any launch can do through an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    None,
    Read,
    Write,
    ReadWrite,
    Unknown,
}

impl Usage {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Read => "read",
            Self::Write => "write",
            Self::ReadWrite => "read-write",
            Self::Unknown => "unknown",
        }
    }
}

/// A line of a kernel's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Empty for the program's own source.
    pub file: String,
    /// Counts from 1. 0 is unknown.
    pub number: u32,
    /// Empty where the text is not at hand.
    pub text: String,
}

/// A variable in global memory that all launches of one program's kernels share, on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramVariable {
    pub name: String,
    /// Tells apart the `static` variables of one name.
    pub scope: Option<(usize, u32)>,
    pub bytes: u64,
}

impl ProgramVariable {
    /// Stands for the size of an array whose length is given in another unit.
    pub(crate) const UNKNOWN_BYTES: u64 = 1 << 32;
}

#[derive(Default, Serialize, Deserialize)]
pub struct Kernel {
    /// Empty where they are not known.
    pub parameters: Vec<Parameter>,
    /// Those that it uses.
    pub variables: Vec<ProgramVariable>,
    pub lines: Vec<Line>,
    /// Why its code could not be followed.
    pub failure: Option<String>,
    /// The work that it took to read, in steps of about the time that it takes to copy a token.
    pub steps: usize,
    /// One for each text that the compiler may have seen.
    readings: Vec<Reading>,
    /// The arguments whose values decide a footprint.
    inputs: FxHashSet<u16>,
    uses_groups: bool,
    /// The same, for the accesses to its own arrays.
    bounds_use_groups: bool,
    /// By argument.
    habits: FxHashMap<u16, Habits>,
    /// The words and the line of a test for NaN or infinity that it makes.
    pub finiteness_test: Option<(String, u32)>,
    /// The words and the line of a `printf` whose format does not fit, as in "`%d` a 64-bit integer".
    pub misprint: Option<(String, u32)>,
    #[serde(skip)]
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    footprints: FxHashMap<SmallVec<[u64; 24]>, Arc<Footprint>>,
    /// The steps that launches have taken beyond their allowance.
    debt: usize,
    bounds_debt: usize,
}

impl Kernel {
    pub fn failed(cause: String) -> Self {
        Self { failure: Some(cause), ..Self::default() }
    }

    /// Whether it was a limit that kept the code from being followed.
    pub fn is_past_limit(&self) -> bool {
        self.failure.as_ref().is_some_and(|cause| cause.contains(limits::PAST))
    }

    pub(crate) fn add_reading(&mut self, summary: Summary, mut line_of: impl FnMut(usize, Location) -> Line) {
        let mut indices = FxHashMap::default();
        let mut line = |unit, location| {
            *indices.entry((unit, location)).or_insert_with(|| {
                self.lines.push(line_of(unit, location));
                self.lines.len() as u32 - 1
            })
        };
        let [lines, bounded_lines]: [Vec<_>; 2] = [&summary.sites, &summary.bounded_sites]
            .map(|sites| sites.iter().map(|site| line(site.unit, site.location)).collect());
        let [test, misprint] = [&summary.finiteness_test, &summary.misprint]
            .map(|remark| remark.clone().map(|(words, unit, location)| (words, line(unit, location))));

        let mut by_argument = FxHashMap::<_, Vec<_>>::default();
        summary
            .sites
            .iter()
            .zip(&lines)
            .for_each(|(site, &line)| by_argument.entry(site.argument).or_default().push((site, line)));
        let habits = by_argument.into_iter().map(|(argument, sites)| (argument, Habits::of(&summary, &sites)));
        let habits: FxHashMap<_, _> = habits.collect();
        if self.readings.is_empty() {
            (self.habits, self.finiteness_test, self.misprint) = (habits, test, misprint);
        } else {
            self.habits.retain(|argument, mine| habits.get(argument).is_some_and(|theirs| mine.agrees_with(theirs)));
            self.finiteness_test.take_if(|_| test.is_none());
            self.misprint.take_if(|_| misprint.is_none());
        }
        self.uses_groups |= self.add_inputs(&summary, &summary.sites);
        self.bounds_use_groups |= self.add_inputs(&summary, &summary.bounded_sites);
        self.readings.push(Reading { summary, lines, bounded_lines });
    }

    /// Notes the arguments whose values decide `sites`, and gives whether the size of a work-group does.
    fn add_inputs(&mut self, summary: &Summary, sites: &[Site]) -> bool {
        let mut pending: Vec<_> =
            sites.iter().flat_map(|site| site.path.iter().chain([&site.address])).copied().collect();
        let (mut seen, mut uses_groups) = (FxHashSet::default(), false);
        while let Some(term) = pending.pop() {
            match summary.terms.node(term) {
                _ if !seen.insert(term) => {}
                Node::Argument { index, .. } => _ = self.inputs.insert(index),
                Node::Iterates(symbol) => pending.extend(summary.loops.get(&symbol).into_iter().flatten()),
                Node::Carried(symbol) => {
                    pending.extend(summary.carried[&symbol].step.into_iter().chain([summary.carried[&symbol].first]))
                }
                node => {
                    use WorkItem::*;
                    uses_groups |= matches!(node, Node::WorkItem(LocalId | GroupId | LocalSize | NumGroups, _));
                    pending.extend(node.operands());
                }
            }
        }
        uses_groups
    }

    /// `None` for an argument that it does not use, or whose use is not known.
    pub fn habits(&self, index: u16) -> Option<&Habits> {
        self.habits.get(&index).filter(|_| self.escape(index.into()).is_none())
    }

    /// The type of the numbers that it stores through an argument, or else loads, if they all have the same. That tells
    /// more than a parameter such as `global uchar *` which is cast before it is used.
    pub fn accessed_element(&self, index: usize) -> Option<Element> {
        [Direction::Write, Direction::Read].into_iter().find_map(|direction| {
            let sites = self.summaries().flat_map(|summary| &summary.sites);
            let sites = sites.filter(|site| (usize::from(site.argument), site.direction) == (index, direction));
            let mut lanes = sites
                .filter_map(|site| site.element)
                .map(|it| it.lane())
                .map(|it| Element { alignment: it.bytes, ..it });
            lanes.next().map(|first| (first.number.is_some() && lanes.all(|other| other == first)).then_some(first))
        })?
    }

    /// Whether work-items that differ only in this dimension do just the same, to no further effect.
    pub fn ignores_dimension(&self, dimension: usize) -> bool {
        self.failure.is_none() && self.summaries().all(|summary| !summary.cooperates && !summary.asks[dimension])
    }

    pub fn traits(&self) -> crate::Traits {
        let mut places = self.summaries().flat_map(|summary| &summary.places);
        let has_local_memory = self.parameters.iter().any(|it| it.takes == crate::Takes::Local)
            || places
                .any(|(it, _)| matches!(it, crate::Place::Array(array) if array.space == crate::AddressSpace::Local));
        let own = if has_local_memory { crate::Traits::LOCAL_MEMORY } else { crate::Traits::default() };
        self.summaries().fold(own, |all, summary| all | summary.traits)
    }

    /// Roughly.
    pub fn heap_bytes(&self) -> usize {
        let sites = self.summaries().flat_map(|summary| summary.sites.iter().chain(&summary.bounded_sites));
        let sites = sites.map(|site| size_of::<Site>() + size_of_val(&site.path[..]));
        let lines = self.lines.iter().map(|line| size_of::<Line>() + line.file.len() + line.text.len());
        self.summaries().map(|summary| summary.terms.heap_bytes()).chain(sites).chain(lines).sum()
    }

    fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.readings.iter().map(|reading| &reading.summary)
    }

    /// Whether the value of an argument decides a footprint.
    #[inline]
    pub fn depends_on(&self, index: usize) -> bool {
        self.inputs.contains(&(index as u16))
    }

    /// Why it is not known what the kernel does with an argument. It reads on from the argument's name.
    pub fn escape(&self, index: usize) -> Option<&str> {
        self.summaries().find_map(|summary| summary.escaped.get(&u16::try_from(index).ok()?)).map(String::as_str)
    }

    pub fn has_escapes(&self) -> bool {
        self.summaries().any(|summary| !summary.escaped.is_empty())
    }

    /// Whether it reads, or writes, through pointers that it finds in memory. They may point into any shared allocation.
    pub fn is_indirect(&self, direction: Direction) -> bool {
        self.summaries().any(|summary| summary.indirect.contains(&direction))
    }

    pub fn usage(&self, index: usize) -> Usage {
        let mut uses = [Direction::Read, Direction::Write].into_iter().map(|direction| {
            let is_it = |site: &Site| (usize::from(site.argument), site.direction) == (index, direction);
            self.summaries().any(|summary| summary.sites.iter().any(is_it))
        });
        match (uses.next() == Some(true), uses.next() == Some(true)) {
            _ if self.failure.is_some() || self.escape(index).is_some() => Usage::Unknown,
            (_, false) if self.is_indirect(Direction::Write) => Usage::Unknown,
            (false, false) if self.is_indirect(Direction::Read) => Usage::Unknown,
            (_, true) if self.is_const_mixed_up(index) => Usage::Unknown,
            (false, false) => Usage::None,
            (true, false) => Usage::Read,
            (false, true) => Usage::Write,
            (true, true) => Usage::ReadWrite,
        }
    }

    /// A `const` pointer that shares an array with others seems to be written wherever they are.
    fn is_const_mixed_up(&self, index: usize) -> bool {
        let mut sites = self.summaries().flat_map(|summary| &summary.sites);
        self.parameters.get(index).is_some_and(|parameter| parameter.is_const)
            && !sites
                .any(|site| site.is_sole && (usize::from(site.argument), site.direction) == (index, Direction::Write))
    }

    /// It says nothing of an argument that escapes, nor of any where the code could not be followed.
    pub fn footprint(&self, launch: &Launch<'_>) -> Arc<Footprint> {
        self.footprint_counting(launch, &mut 0)
    }

    /// Adds the formulas that it works out, and the accesses that it looks at, to `steps`.
    pub fn footprint_counting(&self, launch: &Launch<'_>, steps: &mut usize) -> Arc<Footprint> {
        let mut key = SmallVec::new();
        key.extend(
            [
                launch.offset,
                launch.global,
                launch.local.filter(|_| self.uses_groups || self.bounds_use_groups).unwrap_or_default(),
            ]
            .into_iter()
            .flatten(),
        );
        key.push(launch.dimensions as u64);
        for (argument, index) in launch.arguments.iter().zip(0..=u16::MAX) {
            match *argument {
                Argument::Value(bytes) if self.inputs.contains(&index) => {
                    key.push(4 + bytes.len() as u64);
                    key.extend(
                        bytes.chunks(8).map(|word| word.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))),
                    );
                }
                Argument::Value(_) | Argument::Other => key.push(0),
                Argument::Null => key.push(1),
                Argument::Local { bytes } => key.extend([u64::MAX, bytes]),
                Argument::Buffer { bytes, offset } => key.extend([2, bytes, offset]),
                Argument::Image { bytes, size, pitches } => {
                    key.extend([3, bytes].into_iter().chain(size).chain(pitches))
                }
            }
        }
        let Cache { footprints, debt, bounds_debt } = &mut *self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if footprints.len() >= MAX_CACHED {
            footprints.clear();
        }
        *debt = debt.saturating_sub(STEPS_ALLOWED);
        footprints.entry(key).or_insert_with(|| Arc::new(self.evaluate(launch, [debt, bounds_debt], steps))).clone()
    }

    fn evaluate(&self, launch: &Launch<'_>, [debt, bounds_debt]: [&mut usize; 2], steps: &mut usize) -> Footprint {
        if launch.global.contains(&0) {
            return Footprint::default();
        }
        let given = launch.arguments.iter().copied().chain(std::iter::repeat(Argument::Other));
        let variables = self.variables.iter().map(|variable| Argument::Buffer { bytes: variable.bytes, offset: 0 });
        let arguments: SmallVec<[_; 8]> = given.take(self.parameters.len()).chain(variables).collect();
        let launch = &Launch { arguments: &arguments, ..*launch };
        let footprints = self.readings.iter().map(|reading| {
            let mut evaluator = Evaluator::new(&reading.summary, launch, self.uses_groups, *debt > MAX_DEBT);
            let mut footprint = reading.evaluate(launch, &mut evaluator);
            *debt += evaluator.steps();
            *steps += evaluator.steps() + reading.summary.sites.len();
            // The kernel's own arrays have a budget of their own, so that they take nothing from its arguments.
            *bounds_debt = bounds_debt.saturating_sub(STEPS_ALLOWED);
            if *bounds_debt > MAX_BOUNDS_DEBT {
                footprint.has_unchecked_arrays = true;
            } else if !reading.summary.bounded_sites.is_empty() {
                let mut evaluator = Evaluator::new(&reading.summary, launch, self.bounds_use_groups, false);
                reading.check_bounds(launch, &mut evaluator, &mut footprint);
                *bounds_debt += evaluator.steps();
                *steps += evaluator.steps() + reading.summary.bounded_sites.len();
            }
            footprint
        });
        let mut footprint = footprints.reduce(either).unwrap_or_default();
        footprint.touches.retain(|touch| self.escape(touch.argument.into()).is_none());
        let is_variable = |place: &Place| place.argument().is_some_and(|it| usize::from(it) >= self.parameters.len());
        footprint.faults.retain(|fault| !is_variable(&fault.place));
        footprint.first_reads.retain(|read| usize::from(read.argument) < self.parameters.len());
        footprint
    }
}

/// What holds whichever of two readings the compiler saw.
fn either(mut all: Footprint, other: Footprint) -> Footprint {
    let is_in = |touch: &Touch, list: &[Touch]| list.iter().any(|it| Touch { line: touch.line, ..*it } == *touch);
    let doubted = |touch: &Touch| Touch { assurance: Assurance::Maybe, line: None, ..*touch };
    let theirs: Vec<_> = other.touches.iter().filter(|touch| !is_in(touch, &all.touches)).map(doubted).collect();
    all.touches.iter_mut().filter(|touch| !is_in(touch, &other.touches)).for_each(|touch| *touch = doubted(touch));
    all.touches.extend(theirs);
    all.is_coarse |= other.is_coarse;
    all.has_unchecked_arrays |= other.has_unchecked_arrays;
    all.faults.retain(|mine| other.faults.iter().any(|theirs| theirs.is_like(mine) && theirs.is_sure >= mine.is_sure));
    all.first_reads.retain(|mine| {
        other.first_reads.iter().any(|theirs| (theirs.argument, theirs.is_sure) == (mine.argument, mine.is_sure))
    });
    all
}
