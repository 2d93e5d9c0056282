#![allow(dead_code)] mod object; mod intake; mod mirror; fn main(){}
