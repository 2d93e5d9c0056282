//! A Kubernetes quantity, such as `500m` or `1.5Gi`: its syntax, arithmetic and canonical text.

use std::cmp::Ordering;
use std::fmt;

use cel::objects::Opaque;
use num_bigint::{BigInt, Sign};

pub const TYPE: &str = "kubernetes.Quantity";
/// Kubernetes has neither limit. With them, every operation takes a short and fixed time.
pub const MAX_TEXT: usize = 100;
const MAX_EXPONENT: i32 = 100;
/// The power of ten of the smallest step. What is finer is rounded away from zero.
const NANO: i32 = -9;
/// For each third power of ten from [`NANO`] on.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// For each power of 1,024.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

#[derive(Debug, Clone)]
pub struct Quantity {
    nanos: BigInt,
    notation: Notation,
    /// Kubernetes holds a short quantity as 64 bits times this power of ten, and any other as a long decimal.
    /// `isInteger` goes by that form and not by the value.
    scale: Option<i32>,
}

fn ten_to(power: i32) -> BigInt {
    BigInt::from(10).pow(power.unsigned_abs())
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Returns the notation, and the power of ten, or of 1,024 if it is binary.
fn parse_suffix(suffix: &str) -> Option<(Notation, i32)> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, NANO + 3 * index as i32));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, index as i32));
    }
    let power = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    (-MAX_EXPONENT..=MAX_EXPONENT).contains(&power).then_some((Notation::Exponent, power))
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        if text.is_empty() || text.len() > MAX_TEXT {
            return None;
        }
        let (whole, rest) = split_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, power) = parse_suffix(suffix)?;
        let whole_digits = whole.trim_start_matches('0').len().max(1) as i32;
        let decimals = fraction.len() as i32;
        let mut digits: BigInt = format!("0{whole}{fraction}").parse().ok()?;
        let (scale, is_short) = if notation == Notation::Binary {
            digits <<= 10 * power;
            (-decimals, decimals == 0 && whole_digits + 3 * power <= 14)
        } else {
            (power - decimals, whole_digits + decimals <= 18 && power - decimals >= NANO)
        };
        // Kubernetes reads a suffix without digits as zero, but only in the short form.
        if !is_short && whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let step = ten_to(scale - NANO);
        let mut nanos = if scale >= NANO { digits * step } else { (digits + &step - 1) / step };
        if notation == Notation::Binary {
            nanos = nanos.min(i64::MAX * ten_to(NANO));
        }
        if text.starts_with('-') {
            nanos = -nanos;
        }
        Some(Self { nanos, notation, scale: is_short.then_some(scale) })
    }

    pub fn of_integer(number: i64) -> Self {
        Self { nanos: number * ten_to(NANO), notation: Notation::Decimal, scale: Some(0) }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }

    pub fn sign(&self) -> Ordering {
        self.nanos.sign().cmp(&Sign::NoSign)
    }

    /// How many times the power of ten goes into the quantity, if that fits into 64 bits.
    fn in_units_of(&self, power: i32) -> Option<i64> {
        (&self.nanos / ten_to(power - NANO)).try_into().ok()
    }

    pub fn as_integer(&self) -> Option<i64> {
        if self.scale? >= 0 { self.in_units_of(0) } else { None }
    }

    /// It is rounded twice, as in Kubernetes.
    pub fn as_float(&self) -> f64 {
        let scale = self.scale.unwrap_or(NANO);
        let float = |text: String| text.parse().unwrap_or(f64::NAN);
        float((&self.nanos / ten_to(scale - NANO)).to_string()) * float(format!("1e{scale}"))
    }

    pub fn negated(&self) -> Self {
        Self { nanos: -&self.nanos, ..*self }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let notation = if self.sign().is_eq() { other.notation } else { self.notation };
        let sum = Self { nanos: &self.nanos + &other.nanos, notation, scale: None };
        let scale = match self.scale.zip(other.scale) {
            Some((scale, _)) if other.sign().is_eq() => Some(scale),
            Some((_, scale)) if self.sign().is_eq() => Some(scale),
            Some((one, another)) => {
                let scale = one.min(another);
                [self, other, &sum].iter().all(|quantity| quantity.in_units_of(scale).is_some()).then_some(scale)
            }
            None => None,
        };
        Self { scale, ..sum }
    }
}

/// Divides by the base for as long as nothing remains, up to a number of times. Returns the rest, and how often.
fn take_factors(mut number: BigInt, base: u32, most: usize) -> (BigInt, usize) {
    let mut count = 0;
    while count < most && &number % base == BigInt::ZERO {
        number /= base;
        count += 1;
    }
    (number, count)
}

/// The canonical text: a whole number, with the largest suffix that allows one.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sign().is_eq() {
            return f.write_str("0");
        }
        let units = &self.nanos / ten_to(NANO);
        let is_whole = &units * ten_to(NANO) == self.nanos;
        if self.notation == Notation::Binary && is_whole && units.bits() > 10 {
            let (number, power) = take_factors(units, 1024, BINARY_SUFFIXES.len() - 1);
            return write!(f, "{number}{}", BINARY_SUFFIXES[power]);
        }
        if self.notation != Notation::Exponent {
            let (number, power) = take_factors(self.nanos.clone(), 1000, DECIMAL_SUFFIXES.len() - 1);
            return write!(f, "{number}{}", DECIMAL_SUFFIXES[power]);
        }
        let (number, power) = take_factors(self.nanos.clone(), 1000, usize::MAX);
        match NANO + 3 * power as i32 {
            0 => write!(f, "{number}"),
            exponent => write!(f, "{number}e{exponent}"),
        }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &str {
        TYPE
    }
}
