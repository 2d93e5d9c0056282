//! Kubernetes' functions for URLs.

use std::sync::Arc;

use cel::{ExecutionError, Value as Cel};
use serde_json::json;

use super::url::Url;
use super::{Answer, Call, Function, answer, opaque_in};
use crate::planners::rules::budget::VALUE_WEIGHT;
use crate::planners::rules::convert::to_cel;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::global("url", 1, url),
    Function::global("isURL", 1, |call| answer(Url::is_valid(text(call)?))),
    Function::member("getScheme", 0, |call| read(call, |url| answer(url.scheme.as_str()))),
    Function::member("getHost", 0, |call| read(call, |url| answer(url.host.as_str()))),
    Function::member("getHostname", 0, |call| read(call, |url| answer(url.hostname_and_port().0))),
    Function::member("getPort", 0, |call| read(call, |url| answer(url.hostname_and_port().1))),
    Function::member("getEscapedPath", 0, escaped_path),
    Function::member("getQuery", 0, query),
];

/// Returns the text, and charges for checking each of its characters.
fn text<'a>(call: &Call<'a>) -> Result<&'a str, ExecutionError> {
    let text = call.text(0)?;
    call.budget().charge(2 * text.len());
    Ok(text)
}

fn url(call: &Call<'_>) -> Answer {
    // The text is not repeated, because a URL may hold a password.
    let url = Url::parse(text(call)?)
        .ok_or_else(|| call.error("the text is neither an absolute URL nor an absolute path"))?;
    answer(Cel::Opaque(Arc::new(url)))
}

fn read(call: &Call<'_>, part: impl FnOnce(&Url) -> Answer) -> Answer {
    let opaque = opaque_in(call.operands[0]);
    let url = opaque.as_ref().and_then(|opaque| opaque.downcast_ref::<Url>());
    part(url.ok_or_else(|| call.wrong_type("a URL", call.operands[0]))?)
}

fn escaped_path(call: &Call<'_>) -> Answer {
    read(call, |url| {
        call.budget().charge(url.text.len());
        answer(url.escaped_path())
    })
}

fn query(call: &Call<'_>) -> Answer {
    read(call, |url| {
        // Every two bytes can be a key, with a list and a value.
        call.budget().charge(url.text.len() * 2 * VALUE_WEIGHT);
        Ok(to_cel(json!(url.query())))
    })
}
