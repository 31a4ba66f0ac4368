use super::*;
use crate::log::tests::SAMPLE;
use crate::results::{Failure, Heap};
use crate::run::Cost;
use crate::run::figures::{PAUSE_MAX, TIME, TIME_LBO};

fn of_log(log: &Log) -> Comparison {
    let mut results = results_of_logs(vec![(log.collector.clone(), Run::of_log(log))]);
    results.records[0].program = "<i>a,\"b\"".into();
    Comparison::of(vec![results])
}

fn page_of(comparison: &Comparison) -> String {
    Page::of(comparison, &Summary::of(comparison, 0)).unwrap().html
}

/// A program, a collector, a heap multiple, and the run's time and single pause. No time means out of memory.
type Sketch = (&'static str, &'static str, f64, Option<(f64, f64)>);

fn sweep(sketches: &[Sketch]) -> Comparison {
    let contender =
        |it: &Sketch| Contender { name: it.1.into(), is_hotspot: it.1 == "hotspot", flags: Vec::new() };
    let record = |(&(program, collector, multiple, times), ended_ns): (&Sketch, u64)| {
        let run = times.map(|(total, collecting)| Run {
            figures: [(TIME.into(), total), (PAUSE_MAX.into(), collecting)].into(),
            time: Some(Cost { total, collecting }),
            ..Run::default()
        });
        let outcome = run.ok_or(Failure { ending: "ended".into(), is_out_of_memory: true });
        let heap = Some(Heap { multiple, megabytes: multiple as u64 });
        Record { program: program.into(), collector: collector.into(), heap, ended_ns, outcome }
    };
    let plan = Plan { collectors: sketches.iter().map(contender).collect(), ..Plan::default() };
    Comparison::of(vec![Results {
        plan,
        records: sketches.iter().zip(0..).map(record).collect(),
        ..<_>::default()
    }])
}

#[test]
fn the_overhead_is_over_the_least_time_outside_pauses_on_that_vm() {
    // Outside pauses a takes 90 and 80, and b takes 100.
    let comparison = sweep(&[
        ("p", "a", 2.0, Some((120.0, 30.0))),
        ("p", "b", 2.0, Some((100.0, 0.0))),
        ("p", "hotspot", 2.0, Some((60.0, 20.0))),
        ("p", "a", 4.0, Some((88.0, 8.0))),
    ]);
    let overheads: Vec<_> =
        comparison.measurements.iter().map(|it| it.figure(TIME_LBO).unwrap().mean).collect();
    assert_eq!(overheads, [1.5, 1.25, 1.5, 1.1]);
}

#[test]
fn neither_a_zero_nor_a_failure_flatters_a_mean() {
    let comparison = sweep(&[
        ("easy", "base", 2.0, Some((100.0, 1.0))),
        ("easy", "long", 2.0, Some((200.0, 0.0))),
        ("easy", "frail", 2.0, Some((10.0, 0.0))),
        ("hard", "base", 2.0, Some((1000.0, 1.0))),
        ("hard", "long", 2.0, Some((8000.0, 254.0))),
        ("hard", "frail", 2.0, None),
    ]);
    let summary = Summary::of(&comparison, 0);
    let table = Table::of_summary(&summary);
    assert_eq!(table.headings, ["collector", "time", "time LBO", "longest pause (ms)"]);
    assert_eq!([&table.rows[1][1], &table.rows[1][3]], ["4.00", "254"]);
    assert_eq!(table.rows[2], ["frail at 2x", "out of memory in 1 of 2 programs"]);
    assert_eq!(
        summary.findings,
        ["At 2x the minimum heap. Fastest: base. Shortest waits: base. Did not finish: frail."]
    );
}

#[test]
fn labels_are_short_and_differ() {
    let names = ["/work/a/target/release/libmine.so:ratio=1.5", "old/libg1.so", "g1", "hotspot:z"];
    let collectors = names.map(|name| Contender { name: name.into(), ..Contender::default() });
    assert_eq!(measurement::labels(&collectors), ["mine:ratio=1.5", "g1", "g1 #2", "hotspot:z"]);
    assert_eq!(file_stem("../a b/c 1.5x Phases of g1:x=1"), "a-b-c-1.5x-phases-of-g1-x-1");
}

#[test]
fn names_stay_text() {
    let comparison = of_log(&Log::read(SAMPLE.as_bytes()).unwrap());
    let page = page_of(&comparison);
    assert!(page.contains("&lt;b&gt;mine") && page.contains("&lt;script&gt;Mark"), "{page}");
    assert!(["<b>", "<i>", "<script"].iter().all(|markup| !page.contains(markup)), "{page}");
    let csv = export::csv(&comparison).unwrap();
    assert!(
        csv.contains("\"<i>a,\"\"b\"\"\",<b>mine</b>,,'=1+1,3") && csv.contains("stall max (ms),0.5"),
        "{csv}"
    );
}

/// How many of 300 damaged copies of `text` are drawn. The others are refused.
fn drawn_when_damaged(text: &str, read: impl Fn(&[u8]) -> Result<Comparison>) -> usize {
    let mut random = fastrand::Rng::with_seed(1);
    let draw = |_| {
        let at = random.usize(..text.len());
        let damage = random.choice(["", "0", "99999999999", "\"", "}", "-", "\n", "e308"]).unwrap();
        let text = [&text[..at], damage, &text[text.len().min(at + random.usize(..3))..]].concat();
        read(text.as_bytes()).map_or(0, |comparison| page_of(&comparison).matches("<html").count())
    };
    (0..300).map(draw).sum()
}

#[test]
fn a_damaged_log_is_drawn_or_refused() {
    let drawn = drawn_when_damaged(SAMPLE, |bytes| Ok(of_log(&Log::read(bytes)?)));
    assert!((30..270).contains(&drawn), "{drawn}");
}

#[test]
fn damaged_runs_are_drawn_or_refused() {
    use crate::results::Line;
    let Results { plan, records, .. } =
        results_of_logs(vec![("a".into(), Run::of_log(&Log::read(SAMPLE.as_bytes()).unwrap()))]);
    let lines = [Line::Plan(plan)].into_iter().chain(records.into_iter().map(Line::Run));
    let text: String = lines.map(|line| serde_json::to_string(&line).unwrap() + "\n").collect();
    let drawn = drawn_when_damaged(&text, |bytes| Ok(Comparison::of(vec![Results::read(bytes)?])));
    assert!((30..270).contains(&drawn), "{drawn}");
}
