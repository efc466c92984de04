//! Events on the device. [`crate::abi::enqueue::event`] has their layout.

use super::enqueue::area;
use super::word::Word;
use super::{Call, Context, Expansion};
use crate::abi::enqueue::{EVENT_COUNT, EVENTS, FREE_EVENT_COUNT, FREE_EVENTS, event};
use crate::ir::{Access, Builder, Expr, Op, Space, Ty};

const SUBMITTED: u32 = 2;

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let b = cx.b;
    match call.name {
        "create_user_event" => return Ok(Some(vec![create(b)])),
        "is_valid_event" => return Ok(Some(vec![is_valid(call.scalar(0)?).to(call.ty)])),
        "retain_event" => count_references(call.scalar(0)?, 1),
        "release_event" => count_references(call.scalar(0)?, -1),
        "set_user_event_status" => {
            let status = call.scalar(1)?;
            with_event(call.scalar(0)?, |event| Word::at(event, event::STATUS).set(status));
        }
        "capture_event_profiling_info" => {
            let target = call.scalar(2)?;
            with_event(call.scalar(0)?, |event| capture(event, target));
        }
        _ => return Ok(None),
    }
    Ok(Some(Vec::new()))
}

fn exists(handle: Expr) -> Expr {
    (handle - 1).ult(EVENT_COUNT)
}

fn address(handle: Expr) -> Expr {
    area(handle.b).offset(EVENTS).offset((handle - 1) * event::BYTES)
}

/// A handle that was never an event's, such as the null event, changes nothing.
fn with_event<'b>(handle: Expr<'b>, body: impl FnOnce(Expr<'b>)) {
    handle.b.when(exists(handle), || body(address(handle)));
}

pub(super) fn count_references(handle: Expr, change: i32) {
    with_event(handle, |event| _ = Word::at(event, event::REFERENCES).add(handle.b.u32(change as u32)));
}

pub(super) fn is_valid(handle: Expr) -> Expr {
    let is_referenced = || vec![Word::at(address(handle), event::REFERENCES).load().gt(0)];
    handle.b.choose(exists(handle), is_referenced, || vec![handle.b.constant(Ty::Bool, 0)])[0]
}

/// Gives 0 if no event is left.
pub(super) fn create(b: &Builder) -> Expr<'_> {
    let count = Word::at(area(b), FREE_EVENT_COUNT);
    // The count stops falling, so that it cannot wrap round.
    let left = b.choose(count.load().gt(0), || vec![count.add(b.u32(u32::MAX))], || vec![b.u32(0)])[0];
    let take = || {
        let handle = Word::at(area(b).offset((left - 1).to(Ty::I64) * 4), FREE_EVENTS).get().to(Ty::I64);
        let first = [(event::REFERENCES, 1), (event::STATUS, SUBMITTED), (event::CAPTURE, 0), (event::CAPTURE + 4, 0)];
        first.into_iter().for_each(|(offset, value)| Word::at(address(handle), offset).set(b.u32(value)));
        vec![handle]
    };
    b.choose(left.gt(0), take, || vec![b.u64(0)])[0]
}

fn capture<'b>(event: Expr<'b>, target: Expr<'b>) {
    let (b, access) = (event.b, Access::new(Space::Global, 8));
    let has_ended = Word::at(event, event::STATUS).get().le(0);
    b.when(has_ended, || {
        _ = b.emit(Op::Copy(access, access), Ty::Void, &[target, event.offset(event::TIMES), b.u64(16)])
    });
    b.when(!has_ended, || b.store(access, event.offset(event::CAPTURE), target));
}
