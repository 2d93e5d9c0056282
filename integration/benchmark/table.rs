//! From the figures of each run to the lines of a Markdown table.

use std::collections::BTreeMap;

pub const HEAD: &str =
    "| Row | Figure: median (lowest–highest) | chandler | Beside | Its figure | Ratio | Target | Result |
|---|---|--:|---|--:|--:|---|---|";

/// What one run of one side measured.
#[derive(Default, serde::Deserialize)]
pub struct Figures(BTreeMap<String, f64>);

impl Figures {
    pub fn with(mut self, name: &str, value: f64) -> Self {
        assert!(value.is_finite(), "{name} is {value}");
        self.0.insert(name.to_owned(), value);
        self
    }

    pub fn get(&self, name: &str) -> f64 {
        *self.0.get(name).unwrap_or_else(|| panic!("{name} was not measured"))
    }
}

#[derive(Default)]
pub struct Runs(Vec<Figures>);

impl Runs {
    pub fn push(&mut self, run: Figures) {
        self.0.push(run);
    }

    pub fn of(&self, name: &str) -> Series {
        Series::new(self.0.iter().map(|run| run.get(name)).collect())
    }
}

/// One figure over the runs, sorted.
pub struct Series(Vec<f64>);

impl Series {
    pub fn new(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    fn median(&self) -> f64 {
        self.0[self.0.len() / 2].midpoint(self.0[(self.0.len() - 1) / 2])
    }

    fn cell(&self) -> String {
        match self.0[..] {
            [lowest, .., highest] => format!("{} ({}–{})", figure(self.median()), figure(lowest), figure(highest)),
            _ => figure(self.median()),
        }
    }
}

/// With three digits, or all that come before the point.
fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|bound| value.abs() < **bound).count();
    format!("{value:.decimals$}")
}

#[derive(Clone, Copy)]
pub enum Target {
    RatioAtMost(f64),
    RatioAtLeast(f64),
    RatioBelow(f64),
    AtMost(f64),
}

pub struct Line {
    what: String,
    ours: Series,
    beside: Option<(String, Series)>,
    target: Option<Target>,
}

impl Line {
    pub fn alone(what: &str, ours: Series) -> Self {
        Self { what: what.to_owned(), ours, beside: None, target: None }
    }

    pub fn pair(what: &str, figure: &str, ours: &Runs, (peer, theirs): (&str, &Runs)) -> Self {
        Self::alone(what, ours.of(figure)).beside(peer, theirs.of(figure))
    }

    pub fn beside(self, peer: &str, theirs: Series) -> Self {
        Self { beside: Some((peer.to_owned(), theirs)), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn cells(&self, is_judged: bool) -> [String; 7] {
        let ours = self.ours.median();
        let (peer, theirs) = self.beside.as_ref().map(|(peer, theirs)| (peer.clone(), theirs)).unzip();
        // A little work can take no CPU time that the kernel counts.
        let ratio = theirs.map(|theirs| ours / theirs.median()).filter(|ratio| ratio.is_finite());
        let judged = self.target.map(|target| match target {
            Target::RatioAtMost(bound) => (format!("≤ {bound}×"), ratio.is_some_and(|ratio| ratio <= bound)),
            Target::RatioAtLeast(bound) => (format!("≥ {bound}×"), ratio.is_some_and(|ratio| ratio >= bound)),
            Target::RatioBelow(bound) => (format!("< {bound}×"), ratio.is_some_and(|ratio| ratio < bound)),
            Target::AtMost(bound) => (format!("≤ {bound}"), ours <= bound),
        });
        let (target, is_met) = judged.unzip();
        let judged = if is_judged { is_met } else { None };
        let result = judged.map(|is_met| if is_met { "met" } else { "**missed**" }.to_owned());
        let ratio = ratio.map(|ratio| format!("{ratio:.2}×"));
        [Some(self.what.clone()), Some(self.ours.cell()), peer, theirs.map(Series::cell), ratio, target, result]
            .map(Option::unwrap_or_default)
    }
}

#[test]
fn a_line_has_medians_and_spreads_and_is_judged_by_their_ratio() {
    let line = |target| {
        let line = Line::alone("Time, s", Series::new(vec![30.0, 2.0, 3.0]));
        line.beside("the peer", Series::new(vec![2.5, 1.5])).target(target).cells(true)
    };
    let expected = ["Time, s", "3.00 (2.00–30.0)", "the peer", "2.00 (1.50–2.50)", "1.50×", "≤ 1.25×", "**missed**"];
    assert_eq!(line(Target::RatioAtMost(1.25)), expected);
    assert_eq!(line(Target::RatioAtLeast(1.5))[6], "met");
    assert_eq!(line(Target::RatioBelow(1.5))[6], "**missed**");
    assert_eq!(line(Target::AtMost(3.0))[6], "met");
}
