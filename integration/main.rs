//! Black-box tests of the `chandler` binary. `integration/run` installs the servers and runs them.

mod benchmark;
mod console;
mod deployed;
mod fleet;
mod live;
mod manual;
mod monitoring;
mod offline;
mod queries;
mod released;
mod replicas;
mod senders;
mod support;
