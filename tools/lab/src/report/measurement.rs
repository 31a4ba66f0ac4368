//! The runs of a comparison, gathered by program, heap and collector.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::results::{Contender, Failure, Heap, Plan, Results};
use crate::run::curves::Curves;
use crate::run::figures::{CPU_LBO, GROUPS, TIME_LBO};
use crate::run::{Cost, Run};
use crate::statistics::Estimate;

/// One program, under one collector, in one size of heap.
pub struct Measurement {
    pub program: String,
    /// A place in [`Comparison::collectors`].
    pub collector: usize,
    pub heap: Option<Heap>,
    /// How a run ended, if one failed. There are then no figures.
    pub failure: Option<Failure>,
    runs: Vec<Run>,
}

pub struct Comparison {
    pub plans: Vec<Plan>,
    pub collectors: Vec<Contender>,
    pub labels: Vec<String>,
    pub measurements: Vec<Measurement>,
}

impl Comparison {
    pub fn of(parts: Vec<Results>) -> Self {
        let (plans, records): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.plan, part.records)).unzip();
        let collectors = grouped(plans.iter().flat_map(|plan| &plan.collectors), |it| &it.name);
        let collectors: Vec<_> = collectors.into_iter().map(|same| same[0].clone()).collect();
        let (mut seen, mut measurements) = (BTreeSet::new(), Vec::<Measurement>::new());
        for record in records.into_iter().flatten() {
            let Some(collector) = collectors.iter().position(|it| it.name == record.collector) else {
                continue;
            };
            let (program, heap) = (record.program, record.heap);
            if !seen.insert((program.clone(), collector, record.ended_ns)) {
                continue;
            }
            let is_same =
                |it: &Measurement| it.program == program && it.collector == collector && it.heap == heap;
            let place = measurements.iter().position(is_same).unwrap_or_else(|| {
                measurements.push(Measurement { program, collector, heap, failure: None, runs: Vec::new() });
                measurements.len() - 1
            });
            match record.outcome {
                Ok(run) => measurements[place].runs.push(run),
                Err(failure) => measurements[place].failure = Some(failure),
            }
        }
        measurements.iter_mut().filter(|it| it.failure.is_some()).for_each(|it| it.runs.clear());
        // The order is the plans', in whichever order their parts ran or were named.
        let place = |it: &Measurement| {
            let program = plans.iter().flat_map(|plan| &plan.programs).position(|own| own.name == it.program);
            (program, it.multiple().map(f64::to_bits), it.collector)
        };
        measurements.sort_by_cached_key(place);
        let mut comparison = Self { labels: labels(&collectors), plans, collectors, measurements };
        comparison.add_overheads(TIME_LBO, |run| run.time);
        comparison.add_overheads(CPU_LBO, |run| run.cpu);
        comparison
    }

    /// No collector can cost less than the least that remains when a collector's plain costs are taken away.
    /// Each VM has its own least, since its compiler is part of that.
    fn add_overheads(&mut self, figure: &str, cost: fn(&Run) -> Option<Cost>) {
        let key = |it: &Measurement| (it.program.clone(), self.collectors[it.collector].is_hotspot);
        let mut least = BTreeMap::<_, f64>::new();
        for it in &self.measurements {
            let rests: Vec<_> =
                it.runs.iter().filter_map(cost).map(|cost| cost.total - cost.collecting).collect();
            let known = least.entry(key(it)).or_insert(f64::NAN);
            *known = known.min(Estimate::of(rests).mean);
        }
        for it in &mut self.measurements {
            let least = least[&key(it)];
            for run in it.runs.iter_mut().filter(|_| least > 0.0) {
                run.figures.extend(cost(run).map(|cost| (figure.into(), cost.total / least)));
            }
        }
    }

    /// The plans, but for those that stand for bare logs.
    pub fn sweeps(&self) -> impl Iterator<Item = &Plan> {
        self.plans.iter().filter(|plan| plan.runs > 0)
    }

    pub fn label(&self, measurement: &Measurement) -> &str {
        &self.labels[measurement.collector]
    }
}

/// A plugin goes by its file's name, without `lib` and `.so`.
pub fn labels(collectors: &[Contender]) -> Vec<String> {
    let label = |contender: &Contender| {
        let (first, options) =
            contender.name.split_at(contender.name.find(':').unwrap_or(contender.name.len()));
        let stem = Path::new(first)
            .file_stem()
            .filter(|_| first.ends_with(".so"))
            .map(|stem| stem.to_string_lossy());
        crate::shortened(
            &(stem.as_deref().map_or(first, |stem| stem.strip_prefix("lib").unwrap_or(stem)).to_owned()
                + options),
        )
    };
    let mut labels: Vec<_> = collectors.iter().map(label).collect();
    crate::tell_apart(labels.iter_mut());
    labels
}

impl Measurement {
    pub fn multiple(&self) -> Option<f64> {
        self.heap.map(|heap| heap.multiple)
    }

    /// The program, and the heap if it was chosen.
    pub fn setting(&self) -> String {
        match self.heap {
            Some(heap) => {
                format!("{} in {} MB ({}x the minimum)", self.program, heap.megabytes, heap.multiple)
            }
            None => self.program.clone(),
        }
    }

    /// Only if every run has it.
    pub fn figure(&self, name: &str) -> Option<Estimate> {
        let samples: Vec<_> =
            self.runs.iter().map(|run| run.figures.get(name).copied()).collect::<Option<_>>()?;
        (!samples.is_empty()).then(|| Estimate::of(samples))
    }

    pub fn figures(&self) -> impl Iterator<Item = (&str, Estimate)> {
        GROUPS.iter().flat_map(|group| group.1).filter_map(|&name| Some((name, self.figure(name)?)))
    }

    pub fn counters(&self) -> BTreeMap<&str, Estimate> {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for (name, &mean) in self.runs.iter().flat_map(|run| &run.counters) {
            samples.entry(name.as_str()).or_default().push(mean);
        }
        samples.into_iter().map(|(name, samples)| (name, Estimate::of(samples))).collect()
    }

    pub fn curves(&self) -> Option<&Curves> {
        self.runs.iter().rev().find_map(|run| run.curves.as_ref())
    }
}

/// Splits items into those with equal keys, in order of first appearance.
pub fn grouped<'a, T, K: PartialEq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(group[0]) == key(item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
