//! The memory that held commands will use, for a blocking free. The streams know only of issued commands.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Event, still_held};
use crate::command::{Command, Spans};
use crate::error::Result;
use crate::memory::Allocation;
use crate::object::Context;
use crate::stream::Use;

/// Of all contexts that have allocations. Some have been issued since.
static HELD: Mutex<Vec<(Weak<Event>, Spans)>> = Mutex::new(Vec::new());

pub(super) fn note(event: &Arc<Event>, command: &Command) {
    if !event.context.pointers.any_allocated() {
        return;
    }
    let (spans, mut held) = (command.addresses(), HELD.lock());
    if held.len() == held.capacity() {
        held.retain(|(event, _)| event.strong_count() > 0);
        // Room for as many again, so that the sweeps take linear time in all.
        let count = held.len();
        held.reserve(count);
    }
    held.push((Arc::downgrade(event), spans));
}

/// Returns when no command so far can use `allocation` any longer. Others may go on, or wait for the application.
pub fn wait_for_users(context: &Arc<Context>, allocation: &Allocation) -> Result<()> {
    let uses_it = |spans: &Spans| spans.iter().any(|span| allocation.overlaps(span));
    let users: Vec<_> = HELD.lock().iter().filter(|(_, spans)| uses_it(spans)).map(|held| held.0.clone()).collect();
    for event in users.iter().filter_map(still_held).filter(|event| Arc::ptr_eq(&event.context, context)) {
        event.wait();
    }
    let addresses = allocation.host.addresses();
    for streams in (0..context.devices.len()).filter_map(|slot| context.streams_in_use(slot)) {
        streams.wait_until_untouched(&[Use::write(addresses.clone())], &addresses)?;
    }
    Ok(())
}
