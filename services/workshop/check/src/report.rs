use std::fmt;
use std::ops::Range;
use std::time::Instant;

use maud::{DOCTYPE, PreEscaped, html};

use crate::history::{Answer, Exchange, Failure, Order, Purchase};
use crate::stages::Stage;

const REQUESTS_SHOWN: usize = 8;
const BAR_WIDTH: f64 = 24.0;
const STYLE: &str = "
    :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
    body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
    ol { padding: 0; list-style: none; } li { margin: .9rem 0; } small { opacity: .8; }
    svg { display: block; width: 100%; height: .9rem; border-radius: .3rem; background: #8882; }
    .yes { fill: #1a9c5b; } .no { fill: #c98200; } .unknown { fill: #888; } .fault { fill: #e0364c; }
    pre { padding: 1rem; border-radius: .5rem; background: #8882; white-space: pre-wrap; }";

pub struct Report {
    stage: Stage,
    heading: String,
    summary: String,
    timeline: Vec<Line>,
    /// The last lines of each copy.
    outputs: Vec<Vec<String>>,
}

struct Line {
    milliseconds: f64,
    /// From 0 to 1 of the whole timeline.
    span: Range<f64>,
    kind: &'static str,
    what: String,
    outcome: String,
}

/// A service's own text, made short and safe for a terminal.
pub fn printable(text: &str) -> String {
    text.trim_end().chars().map(|c| if c.is_control() { ' ' } else { c }).take(240).collect()
}

fn describe(
    Exchange { buyer, purchase, copy, answer, .. }: &Exchange,
) -> (&'static str, String, String) {
    let what = match purchase {
        Some(Purchase { key, quantity }) => {
            format!("{buyer} orders {quantity} from copy {}, with the key {key}", copy + 1)
        }
        None => format!("{buyer} asks copy {} for their orders", copy + 1),
    };
    let listed = |Order { id, quantity }: &Order| format!("order {id} for {quantity}");
    let (kind, outcome) = match answer {
        Answer::Accepted(order) => ("yes", format!("202, {}", listed(order))),
        Answer::SoldOut => ("no", "409 sold_out".into()),
        Answer::LimitReached => ("no", "409 limit_reached".into()),
        Answer::Orders(orders) if orders.is_empty() => ("yes", "200, no orders".into()),
        Answer::Orders(orders) => (
            "yes",
            printable(&format!(
                "200, {}",
                orders.iter().map(listed).collect::<Vec<_>>().join(", ")
            )),
        ),
        Answer::Unknown(text) | Answer::Nonsense(text) => ("unknown", text.clone()),
    };
    (kind, what, outcome)
}

impl Report {
    pub fn new(
        stage: Stage,
        Failure { promise, summary, mut proof, faults }: Failure,
        outputs: Vec<Vec<String>>,
    ) -> Self {
        // Of a long run of tries, the first and the last say the most.
        if proof.len() > REQUESTS_SHOWN {
            proof.drain(REQUESTS_SHOWN / 2..proof.len() - REQUESTS_SHOWN / 2);
        }
        let mut events: Vec<(Range<Instant>, _)> =
            proof.iter().map(|one| (one.time.clone(), describe(one))).collect();
        // The faults that struck one of these requests, or else the one nearest to the first of them.
        let mut shown: Vec<_> = faults
            .iter()
            .filter(|fault| proof.iter().any(|one| one.time.contains(&fault.at)))
            .collect();
        if let Some(first) = proof.first().filter(|_| shown.is_empty()) {
            shown.extend(faults.iter().find(|fault| fault.at > first.time.start).or(faults.last()));
        }
        events.extend(shown.into_iter().map(|fault| {
            (fault.at..fault.at, ("fault", format!("FAULT: {}", fault.what), String::new()))
        }));
        events.sort_by_key(|(time, _)| time.start);

        let start = events.first().map_or_else(Instant::now, |(time, _)| time.start);
        let milliseconds = |at: Instant| (at - start).as_secs_f64() * 1e3;
        let whole = events.iter().map(|(time, _)| milliseconds(time.end)).fold(0.001, f64::max);
        let line = |(time, (kind, what, outcome)): (Range<Instant>, _)| Line {
            milliseconds: milliseconds(time.start),
            span: milliseconds(time.start) / whole..milliseconds(time.end) / whole,
            kind,
            what,
            outcome,
        };
        let heading = promise.map_or("The service did not answer as it must".into(), |promise| {
            format!("Broken promise: {promise}")
        });
        Self { stage, heading, summary, timeline: events.into_iter().map(line).collect(), outputs }
    }

    fn advice(&self) -> String {
        let lab = self
            .stage
            .lab()
            .map(|lab| format!(" The lab that explains it: seckill lab {lab}"))
            .unwrap_or_default();
        let lua = if matches!(self.stage, Stage::Limit | Stage::Retries) {
            " Step 2 of docs/lua.md shows such a script."
        } else {
            ""
        };
        format!("Hints are in course/README.md, under {:?}.{lua}{lab}", self.stage.to_string())
    }

    pub fn page(&self) -> String {
        let percent = |share: f64| format!("{:.1}%", share * 100.0);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width,initial-scale=1";
                title { "seckill check: " (self.stage) }
                style { (PreEscaped(STYLE)) }
                main {
                    h1 { (self.stage) ": " (self.heading) }
                    p { (self.summary) }
                    @if !self.timeline.is_empty() { p { "Time runs from left to right. Each bar is one request, until its answer." } }
                    ol { @for Line { milliseconds, span, kind, what, outcome } in &self.timeline {
                        li {
                            small { (format!("{milliseconds:.1} ms ")) } (what) @if !outcome.is_empty() { " → " strong { (outcome) } }
                            svg aria-hidden="true" { rect class=(kind) x=(percent(span.start.min(0.99))) width=(percent((span.end - span.start).max(0.01))) height="100%" {} }
                        }
                    } }
                    @for (number, lines) in (1..).zip(&self.outputs).filter(|(_, lines)| !lines.is_empty()) {
                        h2 { "The last output of copy " (number) }
                        pre { (lines.join("\n")) }
                    }
                    p { (self.advice()) }
                }
            }
        };
        page.into_string()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}.\n{}\n", self.heading, self.summary)?;
        for Line { milliseconds, span, kind, what, outcome } in &self.timeline {
            let [first, last] =
                [span.start, span.end].map(|share| (share * (BAR_WIDTH - 1.0)).round() as usize);
            let bar = " ".repeat(first)
                + &(if *kind == "fault" { "!" } else { "=" }).repeat(last + 1 - first);
            writeln!(
                f,
                "{milliseconds:>8.1} ms |{bar:<width$}| {what}",
                width = BAR_WIDTH as usize
            )?;
            if !outcome.is_empty() {
                writeln!(
                    f,
                    "{:>11} |{:width$}|   -> {outcome}",
                    "",
                    "",
                    width = BAR_WIDTH as usize
                )?;
            }
        }
        for (number, lines) in (1..).zip(&self.outputs).filter(|(_, lines)| !lines.is_empty()) {
            writeln!(f, "\nThe last output of copy {number}:\n    {}", lines.join("\n    "))?;
        }
        write!(f, "\n{}", self.advice())
    }
}
