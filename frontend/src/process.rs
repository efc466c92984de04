//! Runs a child from inside someone else's process, whose signal handling we do not control.

use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

pub(crate) enum Ending {
    Exited(ExitStatus),
    /// The application reaps all children itself, or ignores SIGCHLD.
    Unknown,
    TimedOut,
}

pub(crate) struct Finished {
    pub ending: Ending,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

pub(crate) fn run(command: &mut Command, input: &[u8], time_limit: Duration) -> io::Result<Finished> {
    // A pipe would raise SIGPIPE in the application if the child died before reading it all.
    let mut input_file = tempfile::tempfile()?;
    input_file.write_all(input)?;
    input_file.rewind()?;
    let mut error_file = tempfile::tempfile()?;
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    }
    let mut child = command.stdin(input_file).stdout(Stdio::piped()).stderr(error_file.try_clone()?).spawn()?;

    let deadline = Instant::now() + time_limit;
    let pipe = child.stdout.take();
    let (sender, receiver) = mpsc::channel();
    let reader = thread::Builder::new().name("clinker-clang".into()).spawn(move || {
        let mut output = Vec::new();
        if pipe.is_some_and(|mut pipe| pipe.read_to_end(&mut output).is_ok()) {
            // Nobody listens after a time-out.
            let _ = sender.send(output);
        }
    });
    let output = receiver.recv_timeout(time_limit).ok();
    let ending = if output.is_some() { wait_until(&mut child, deadline) } else { Ending::TimedOut };
    if let Ending::TimedOut = ending {
        // These fail only if the child has just ended by itself.
        let _ = child.kill();
        let _ = child.wait();
    }
    reader?;

    let mut errors = Vec::new();
    error_file.rewind()?;
    error_file.read_to_end(&mut errors)?;
    Ok(Finished { ending, output: output.unwrap_or_default(), errors })
}

/// A child that has closed its output is normally about to end, but it can still hang.
fn wait_until(child: &mut Child, deadline: Instant) -> Ending {
    let mut pause = Duration::from_micros(50);
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return Ending::Exited(status),
            Err(_) => return Ending::Unknown,
            Ok(None) if Instant::now() >= deadline => return Ending::TimedOut,
            Ok(None) => thread::sleep(pause),
        }
        pause = (pause + pause / 4).min(Duration::from_millis(50));
    }
}
