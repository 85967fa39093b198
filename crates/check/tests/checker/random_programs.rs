//! The checker against the oracle, on random programs.

use std::collections::BTreeSet;

use clscope_check::Rule;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::closure::Strength;
use crate::oracle::{Fault, Layout, Program, Step};

const RACES: &[Rule] = &[Rule::MissingDependency, Rule::UseWhileMapped, Rule::OverlappingMaps];
const WEAK: &[Rule] = &[Rule::BlockingWriteAssumed, Rule::PolledNotWaited];

fn pairs(faults: &BTreeSet<Fault>, rules: &[Rule]) -> BTreeSet<(usize, usize)> {
    faults.iter().filter(|fault| rules.contains(&fault.rule)).map(|fault| fault.commands).collect()
}

/// A finding may be less sure than its fault, but never more. A guess, though, surely uses an object that is mapped.
fn is_true(race: &Fault, faults: &BTreeSet<Fault>) -> bool {
    let has = |is_certain| faults.contains(&Fault { is_certain, ..*race });
    has(true) || (has(false) && (!race.is_certain || race.rule == Rule::UseWhileMapped))
}

fn is_hidden(program: &Program, fault: &Fault) -> bool {
    [fault.commands.0, fault.commands.1].iter().any(|command| program.suppressed.contains(command))
}

fn programs() -> impl Strategy<Value = (Vec<bool>, Vec<Step>)> {
    (prop::collection::vec(any::<bool>(), 1..5), prop::collection::vec(any::<Step>(), 0..90))
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn the_order_is_the_transitive_closure((orders, steps) in programs()) {
        let mut program = Program::run(&orders, &steps, Layout::Staggered);
        let reported = program.reported(false);
        let [unless_weak, unless_polled, anyhow] = [Strength::Strong, Strength::BlockingWrite, Strength::Poll]
            .map(|weakest| pairs(&program.faults(&program.graph.closure(weakest)), RACES));
        prop_assert_eq!(&pairs(&reported, RACES), &anyhow);
        prop_assert_eq!(pairs(&reported, &[Rule::PolledNotWaited]), &unless_polled - &anyhow);
        prop_assert!(pairs(&reported, &[Rule::BlockingWriteAssumed]).is_subset(&(&unless_weak - &unless_polled)));
    }

    #[test]
    fn every_finding_is_a_fault_and_every_fault_leads_to_a_finding((orders, steps) in programs(), suppresses: bool) {
        let mut program = Program::run(&orders, &steps, Layout::Mixed);
        let (reported, strong) = (program.reported(suppresses), program.graph.closure(Strength::Strong));
        let faults = program.faults(&program.graph.closure(Strength::Poll));
        for race in reported.iter().filter(|race| RACES.contains(&race.rule)) {
            prop_assert!(is_true(race, &faults), "{race:?} is no fault");
        }
        prop_assert!(pairs(&reported, WEAK).is_subset(&(&pairs(&program.faults(&strong), RACES) - &pairs(&faults, RACES))));

        // An access that a later one stands for is not named: mending the later one's race mends its own.
        let stands_for = |named, command| named == command || program.leads(&strong, command, named);
        for fault in faults.iter().filter(|fault| !(suppresses && is_hidden(&program, fault))) {
            let (a, b) = fault.commands;
            let names_it = |&Fault { rule, commands: (x, y), is_certain }: &Fault| {
                let is_same = (stands_for(x, a) && stands_for(y, b)) || (stands_for(y, a) && stands_for(x, b));
                is_same && rule == fault.rule && is_certain >= fault.is_certain
            };
            prop_assert!(reported.iter().any(names_it), "{fault:?} is missed");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..config(4) })]

    #[test]
    fn no_race_is_lost_among_thousands_of_pending_accesses(steps in prop::collection::vec(any::<Step>(), 3000)) {
        let mut program = Program::run(&[true, true, false], &steps, Layout::Crowded);
        let (reported, faults) = (program.reported(true), program.faults(&program.graph.closure(Strength::Strong)));
        for race in reported.iter().filter(|race| race.rule == Rule::MissingDependency) {
            assert!(is_true(race, &faults), "{race:?} is no fault");
        }
        // A command is named with one of each line's commands that it races with, and not with all.
        let later = |fault: &Fault| (fault.commands.1, fault.is_certain);
        let named: BTreeSet<_> = reported.iter().map(later).collect();
        let owed: BTreeSet<_> = faults.iter().filter(|fault| !is_hidden(&program, fault)).map(later).collect();
        assert!(owed.iter().filter(|(_, is_certain)| *is_certain).count() > 20, "the program is too tame to tell");
        for (command, is_certain) in owed {
            assert!(named.contains(&(command, is_certain)) || named.contains(&(command, true)), "{command} is missed");
        }
    }
}
