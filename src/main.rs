#![allow(dead_code)] mod object; mod intake; mod mirror; mod config; mod tracking; mod planners; mod catalog; mod schedule; mod engine; fn main(){}
