//! The functions that `macros` puts in. No rule can spell their names.

use std::collections::HashMap;

use cel::common::types::{CelInt, CelList, CelMap};
use cel::common::value::Val;

use super::{Answer, Call, Function};
use crate::planners::rules::budget::{VALUE_WEIGHT, outer_weight};
use crate::planners::rules::shared::share;

/// `@share(value)` makes a bound value cheap to use many times.
pub const SHARE: &str = "@share";
pub const PAIRS: &str = "@pairs";
pub const MERGE: &str = "@merge";

pub(super) const FUNCTIONS: &[Function] = &[
    Function::global(SHARE, 1, |call| share(call.operands[0], call.budget())),
    Function::global(PAIRS, 1, pairs),
    Function::global(MERGE, 1, merge),
];

/// Each index of a list with its member, or each key of a map, in order, with its value.
fn pairs(call: &Call<'_>) -> Answer {
    let pair = |key: &dyn Val, value: &dyn Val| -> Answer {
        call.budget().charge(VALUE_WEIGHT);
        Ok(Box::new(CelList::from(vec![share(key, call.budget())?, share(value, call.budget())?])))
    };
    let range = call.operands[0];
    let pairs: Result<Vec<_>, _> = if let Some(map) = range.downcast_ref::<CelMap<'_>>() {
        call.budget().charge(map.inner().len() * VALUE_WEIGHT);
        let mut entries: Vec<_> = map.inner().iter().collect();
        entries.sort_by_key(|(key, _)| *key);
        entries.into_iter().map(|(key, value)| pair(key.inner(), value.as_ref())).collect()
    } else if let Some(list) = range.downcast_ref::<CelList<'_>>() {
        (0..).zip(list.inner()).map(|(index, member)| pair(&CelInt::from(index), member.as_ref())).collect()
    } else {
        return Err(Call { name: "comprehension", operands: vec![], ..*call }.wrong_type("a list or a map", range));
    };
    Ok(Box::new(CelList::from(pairs?)))
}

/// Makes one map of a list of maps.
fn merge(call: &Call<'_>) -> Answer {
    let call = Call { name: "transformMapEntry", operands: call.operands.clone(), ..*call };
    let mut merged = HashMap::new();
    let mut entries = 0;
    for part in call.list(0)? {
        let map =
            part.downcast_ref::<CelMap<'_>>().ok_or_else(|| call.wrong_type("a map for each entry", part.as_ref()))?;
        for (key, value) in map.inner() {
            call.budget().charge(outer_weight(key.inner()));
            merged.insert(key.clone().into_static(), share(value.as_ref(), call.budget())?);
        }
        // This is checked after the whole part, so that the work does not depend on the order of a hash map.
        entries += map.inner().len();
        if merged.len() < entries {
            return Err(call.error("two entries have the same key"));
        }
    }
    Ok(Box::new(CelMap::from(merged)))
}
