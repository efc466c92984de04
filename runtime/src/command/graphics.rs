//! Acquiring and releasing objects of OpenGL and Direct3D. The other API copies in a step on the host, and the device
//! moves the contents the rest of the way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Area, Command, External, image};
use crate::error::{Result, ensure};
use crate::graphics::Handover;
use crate::memory::{MemoryObject, Route};
use crate::object::Executor;
use crate::os::HostSpan;
use crate::stream::{Direction, Layout, Use};

impl Command {
    /// Each of `objects` has a link.
    pub fn hand_over(executor: &Executor, objects: Vec<MemoryObject>, handover: Handover) -> Result<Self> {
        if objects.is_empty() {
            return Ok(Self::Marker);
        }
        let (mut steps, mut copies) = (Vec::new(), Vec::new());
        for object in objects {
            copies.push((add_device_steps(executor, &object, handover, &mut steps)?, object));
        }
        let copies = Copies { copies, handover, made: AtomicBool::new(false) };
        let copy_all = move || copies.make();
        steps.insert(
            if handover == Handover::Acquire { 0 } else { steps.len() },
            Self::OnHost(Arc::new(copy_all), vec![Use::ANYWHERE]),
        );
        Ok(Self::Sequence { steps: steps.into(), done: 0 })
    }
}

/// The other API's part of one call: each object, with the host memory that it passes through.
struct Copies {
    copies: Vec<(Option<HostSpan>, MemoryObject)>,
    handover: Handover,
    made: AtomicBool,
}

impl Copies {
    fn make(&self) -> Result<()> {
        let acquires = self.handover == Handover::Acquire;
        for (host, object) in &self.copies {
            let link = object.link().expect("it is linked");
            // Otherwise stale contents would replace the other API's.
            let has_contents = link.has_contents.swap(false, Relaxed);
            ensure!(acquires || has_contents, CL_INVALID_OPERATION, "an object's acquisition has not succeeded");
            link.resource.copy(self.handover, *host)?;
            link.has_contents.store(acquires, Relaxed);
        }
        self.made.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for Copies {
    /// An acquisition that has failed may be tried again.
    fn drop(&mut self) {
        if self.handover == Handover::Acquire && !self.made.load(Relaxed) {
            let links = self.copies.iter().filter_map(|(_, object)| object.link());
            links.for_each(|link| link.acquired.store(false, Relaxed));
        }
    }
}

/// Returns the host memory that the contents pass through, if any.
fn add_device_steps(
    executor: &Executor,
    object: &MemoryObject,
    handover: Handover,
    steps: &mut Vec<Command>,
) -> Result<Option<HostSpan>> {
    let (area, acquires) = (Area::whole(executor, object)?, handover == Handover::Acquire);
    let change_owner = |object: &MemoryObject, area: &Area, handover| {
        Command::External(External::Memory { objects: vec![object.clone()], areas: vec![area.clone()], handover })
    };
    match &object.link().expect("it is linked").route {
        Route::Host => {
            let (host, parts) = match object {
                MemoryObject::Buffer(buffer) => {
                    let all = Layout::linear(0, buffer.len);
                    (buffer.host_view(executor, all, !acquires)?, vec![(area, all)])
                }
                MemoryObject::Image(image) => {
                    let part = |level| Ok((Area::of_image(executor, image, level)?, image.layout(level)));
                    (
                        image.whole_host_view(executor, !acquires)?,
                        image.geometry.each_level().map(part).collect::<Result<_>>()?,
                    )
                }
            };
            let direction = if acquires { Direction::ToDevice } else { Direction::ToHost };
            steps.extend(
                parts.into_iter().map(|(area, layout)| Command::map_end(executor, direction, area, host, layout)),
            );
            return Ok(Some(host));
        }
        Route::Exported => steps.push(change_owner(object, &area, handover)),
        Route::Relay(relay) => {
            let relay = MemoryObject::Buffer(relay.clone());
            let bytes = Area::whole(executor, &relay)?;
            let (from, to) = if acquires { (bytes.clone(), area) } else { (area, bytes.clone()) };
            steps.extend([
                change_owner(&relay, &bytes, Handover::Acquire),
                image::copy(executor, from, to)?,
                change_owner(&relay, &bytes, Handover::Release),
            ]);
        }
    }
    Ok(None)
}
