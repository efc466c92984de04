//! The thread on which our context is current.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use super::functions::Gl;
use super::{Binding, Context, Identity, Object, refusal};
use crate::error::{Result, ensure, error};

/// A copy that never ends must not keep the process alive.
const PATIENCE_AT_EXIT: Duration = Duration::from_secs(2);

static OPEN: Mutex<Vec<Weak<ShareGroup>>> = Mutex::new(Vec::new());

enum Request {
    Run(Box<dyn FnOnce(&Gl) + Send>),
    /// The sender is dropped once the thread has let go of the context.
    Leave(mpsc::Sender<()>),
}

/// Our way into the application's share group.
pub struct ShareGroup {
    /// `None` unless OpenGL can import memory.
    pub identity: Option<Identity>,
    /// The object behind each memory object that kernels may write.
    pub(super) writable: Mutex<Vec<Object>>,
    context: Arc<dyn Context>,
    finish: unsafe extern "system" fn(),
    requests: mpsc::Sender<Request>,
}

type Greeting = (Option<Identity>, unsafe extern "system" fn());

fn serve(context: Arc<dyn Context>, greeting: mpsc::Sender<Option<Greeting>>, requests: mpsc::Receiver<Request>) {
    let Some(gl) = context.enter().then(|| Gl::new(&*context)).flatten() else {
        context.leave();
        drop(context);
        let _ = greeting.send(None);
        return;
    };
    let _ = greeting.send(Some((gl.identity(), gl.core.glFinish)));
    for request in requests {
        match request {
            Request::Run(job) => drop(catch_unwind(AssertUnwindSafe(|| job(&gl)))),
            Request::Leave(_done) => {
                gl.delete_imports();
                context.leave();
                drop(context);
                return;
            }
        }
    }
}

impl ShareGroup {
    pub fn open(binding: Binding) -> Result<Arc<Self>> {
        let context = binding.create_context()?;
        let ((requests, inbox), (greeting, greeted), ours) = (mpsc::channel(), mpsc::channel(), context.clone());
        let thread = std::thread::Builder::new().name("clinker-gl".into()).stack_size(8 << 20);
        let started = thread.spawn(move || serve(ours, greeting, inbox));
        ensure!(started.is_ok(), CL_OUT_OF_HOST_MEMORY, "the system has no thread to give");
        let Ok(Some((identity, finish))) = greeted.recv() else {
            return Err(refusal("its driver has no OpenGL 3.2, or OpenGL ES 3.1, without a window"));
        };
        let (this, mut open) =
            (Arc::new(Self { identity, writable: Mutex::default(), context, finish, requests }), OPEN.lock());
        open.retain(|group| group.strong_count() > 0);
        open.push(Arc::downgrade(&this));
        Ok(this)
    }

    pub(super) fn run<T: Send + 'static>(&self, job: impl FnOnce(&Gl) -> Result<T> + Send + 'static) -> Result<T> {
        ensure!(!self.context.is_orphaned(), CL_INVALID_GL_OBJECT, "the OpenGL context's display has been closed");
        let (answer, answered) = mpsc::channel();
        drop(self.requests.send(Request::Run(Box::new(move |gl| drop(answer.send(job(gl)))))));
        answered.recv().unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "the OpenGL thread did not answer")))
    }

    /// Completes what the application has issued on this thread, so that our context sees it.
    pub fn finish_current_context(&self) {
        if self.context.any_is_current() {
            // SAFETY: a context is current, and the function dispatches to it.
            unsafe { (self.finish)() }
        }
    }

    /// Ends the thread and waits for that, unless its context cannot be left. Returns whether it tried.
    fn leave(&self, patience: Duration) -> bool {
        let ((done, is_done), possible) = (mpsc::channel(), self.context.can_leave());
        if possible {
            drop(self.requests.send(Request::Leave(done)));
            let _ = is_done.recv_timeout(patience);
        }
        possible
    }

    /// A driver's exit handlers may crash on memory that OpenGL still imports. Handlers run newest first, so ours
    /// is registered anew after an import, ever more rarely.
    pub(super) fn leave_all_at_exit() {
        extern "C" fn leave_all() {
            let open = (!crate::os::fork::is_forked()).then(|| OPEN.try_lock_for(PATIENCE_AT_EXIT)).flatten();
            for group in open.iter().flat_map(|open| open.iter()).filter_map(Weak::upgrade) {
                group.leave(PATIENCE_AT_EXIT);
            }
        }
        static IMPORTS: AtomicU64 = AtomicU64::new(1);
        if IMPORTS.fetch_add(1, Relaxed).is_power_of_two() {
            crate::os::exit::register(leave_all);
        }
    }
}

impl Drop for ShareGroup {
    /// Waits, because the application may close its display next.
    fn drop(&mut self) {
        // At exit, OpenGL's own handlers may have run. The thread then sleeps on, and keeps the context.
        if crate::os::exit::has_begun() || !self.leave(Duration::MAX) {
            std::mem::forget((self.requests.clone(), self.context.clone()));
        }
    }
}
