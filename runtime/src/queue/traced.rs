//! Puts a command's time on the device into the trace.

use std::sync::Arc;

use super::Event;
use crate::stream::{Observer, Stream};
use crate::{trace, vk};

pub struct Traced {
    pub stream: &'static Stream,
    /// The category and the name.
    pub label: (&'static str, String),
    pub event: Option<Arc<Event>>,
}

impl Observer for Traced {
    fn settle(&self, outcome: vk::Result<Option<[u64; 2]>>) {
        if let Ok(Some(interval)) = outcome {
            let track = (std::ptr::from_ref(self.stream).addr(), &*self.stream.gpu.caps.name);
            trace::on_device(track, self.label.0, &self.label.1, interval);
        }
        self.event.iter().for_each(|event| event.settle(outcome));
    }

    fn announce(self: Arc<Self>) {
        self.event.clone().into_iter().for_each(Observer::announce);
    }
}
