//! A CEL value that is copied by reference.
//!
//! The library copies each member that a comprehension visits, and each value that passes through an optional, with
//! all that is inside it. What comes from an object is wrapped in this, so that such a copy costs the same whatever
//! its size, and so that one conversion can serve many subjects.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::common::traits::{Adder, Comparer, Container, Indexer, Iterable, Sizer, Zeroer};
use cel::common::types::{CelList, CelMap, CelOptional, CelString, CelType, DYN_TYPE, Type};
use cel::common::value::{Builtin, BuiltinRef, CowVal, StaticVal, Val};
use cel::{ExecutionError, Value as Cel};

use super::budget::{Budget, VALUE_WEIGHT, outer_weight, whole_weight};

#[derive(Debug, Clone)]
pub struct Shared {
    value: Arc<dyn Val>,
    /// That of the value with all that is inside it.
    pub whole_weight: usize,
    /// What `share` has charged for it. It is 0 for what comes from an object.
    built_weight: usize,
}

impl Shared {
    /// For a string, a list or a map.
    pub fn boxed(value: impl Val + 'static) -> Box<dyn Val> {
        Self::built(value, 0)
    }

    fn built(value: impl Val + 'static, built_weight: usize) -> Box<dyn Val> {
        Box::new(Self { whole_weight: whole_weight(&value), built_weight, value: Arc::new(value) })
    }
}

/// Makes a copy that borrows nothing, and of which each further copy is cheap.
pub fn share(value: &dyn Val, budget: &Budget) -> Result<Box<dyn Val>, ExecutionError> {
    let work_before = budget.work();
    let spent = || budget.work() - work_before;
    // A member that was built is paid for again, or each binding could double a value for nothing.
    let share_member = |member: &dyn Val| {
        budget.charge(member.downcast_ref::<Shared>().map_or(0, |shared| shared.built_weight));
        share(member, budget)
    };
    budget.charge(VALUE_WEIGHT);
    if let Some(shared) = value.downcast_ref::<Shared>() {
        Ok(Box::new(shared.clone()))
    } else if let Some(list) = value.downcast_ref::<CelList<'_>>() {
        let members: Result<Vec<_>, _> = list.inner().iter().map(|member| share_member(member.as_ref())).collect();
        Ok(Shared::built(CelList::from(members?), spent()))
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        let mut members = HashMap::new();
        for (key, member) in map.inner() {
            budget.charge(outer_weight(key.inner()));
            members.insert(key.clone().into_static(), share_member(member.as_ref())?);
        }
        Ok(Shared::built(CelMap::from(members), spent()))
    } else if let Some(inner) = value.downcast_ref::<CelOptional<'_>>().and_then(CelOptional::inner) {
        Ok(Box::new(CelOptional::of(share_member(inner)?)))
    } else if let Some(text) = value.downcast_ref::<CelString<'_>>() {
        budget.charge(outer_weight(value));
        Ok(Shared::built(text.clone().into_static(), spent()))
    } else if let Some(name) = value.downcast_ref::<CelType>() {
        Ok(Box::new(name.clone()))
    } else {
        budget.charge(outer_weight(value));
        Cel::try_from(value)?.try_into()
    }
}

impl StaticVal for Shared {}

impl Val for Shared {
    fn get_type(&self) -> &Type {
        self.value.get_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_adder<'b, 'v>(&'b self) -> Option<&'b (dyn Adder + 'v)>
    where
        Self: 'v,
    {
        self.value.as_adder()
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        self.value.as_comparer()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.value.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        self.value.as_indexer()
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.value.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.value.as_sizer()
    }

    fn as_zeroer(&self) -> Option<&dyn Zeroer> {
        self.value.as_zeroer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.value.equals(other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.value.as_builtin()
    }

    fn into_builtin<'v>(self: Box<Self>) -> Option<Builtin<'v>>
    where
        Self: 'v,
    {
        self.value.clone_as_boxed().into_builtin()
    }
}

impl Indexer for Shared {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let not_indexable = || ExecutionError::no_such_overload("_[_]", vec![self.get_type().name().to_owned()]);
        self.value.as_indexer().ok_or_else(not_indexable)?.get(index)
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}
