//! Gauges that are measured for a scrape, as opposed to kept as things happen.

use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts, Registry, TextEncoder};

use super::registered;

/// The gauges of one scrape. A series that is not set is absent, so none outlives its cause.
#[derive(Default)]
pub struct Gauges(Registry);

impl Gauges {
    pub fn set(&self, name: &str, help: &str, value: usize) {
        self.set_each(name, help, [], [([], value)]);
    }

    pub fn set_each<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([String; N], usize)>,
    ) {
        let gauges = registered(&self.0, IntGaugeVec::new(Opts::new(format!("chandler_{name}"), help), &labels));
        for (values, value) in series {
            gauges.with_label_values(&values).set(i64::try_from(value).unwrap_or(i64::MAX));
        }
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.0.gather()
    }
}

/// Renders the process's own metrics and then the given ones, in Prometheus's text format.
pub fn render(families: Vec<MetricFamily>) -> String {
    let build = Gauges::default();
    build.set_each(
        "build_info",
        "Always 1, with the running version.",
        ["version"],
        [([env!("CARGO_PKG_VERSION").to_owned()], 1)],
    );
    let families = [prometheus::gather(), families, build.gather()].concat();
    TextEncoder::new().encode_to_string(&families).unwrap_or_default()
}
