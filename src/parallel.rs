//! Threads, progress and cancellation.
//!
//! The calling thread always runs tasks, and borrows idle rayon workers if the work exceeds the
//! cost of waking them. So small jobs have no overhead, a busy pool never blocks a job, and the
//! callback runs only on the calling thread, where Python delivers Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::error::{Error, Result, check_range};

/// Below this estimated duration, waking a worker costs more than it saves.
const MIN_PARALLEL_NANOSECONDS: usize = 60_000;
const REPORT_INTERVAL: Duration = Duration::from_millis(50);
/// `thread::sleep` overshoots by about this much, so shorter waits spin.
const SPIN_DURATION: Duration = Duration::from_micros(500);
const NOT_POISONED: &str = "no thread panics while holding the lock";

/// The progress of a job.
#[derive(Debug, Clone, Copy)]
pub struct Report {
    /// The name of the current stage.
    pub stage: &'static str,
    /// The completed fraction of the stage.
    pub share: f64,
    /// The lowest out-of-fold loss so far, if any.
    pub best_loss: Option<f64>,
}

/// Receives progress reports; returns `ControlFlow::Break` to cancel the job.
pub type Callback<'a> = &'a (dyn Fn(Report) -> ControlFlow<()> + Sync);

struct Pool {
    process: u32,
    n_cores: usize,
    default_threads: usize,
    /// The number of free thread permits. Temporarily negative after an [`IdleGuard`] is dropped.
    idle: AtomicIsize,
    workers: OnceLock<Option<rayon::ThreadPool>>,
}

impl Pool {
    /// This process's pool. A forked child inherits no threads and may inherit a held lock, so it
    /// detects the fork without locking and creates a new pool.
    fn current() -> &'static Self {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        // SAFETY: the pointer is null, or comes from the `Box::leak` below and is never freed.
        if let Some(pool) = unsafe { POOL.load(Acquire).as_ref() }
            && pool.process == process
        {
            return pool;
        }
        let n_cores = thread::available_parallelism().map_or(1, usize::from);
        // Read once, since a local Dask cluster sets the variable to 1 while it runs. It may list
        // one count per nesting level, outermost first.
        let variable = std::env::var("OMP_NUM_THREADS").ok();
        let limit = variable.and_then(|text| text.split(',').next()?.trim().parse().ok());
        let default_threads = limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX).min(n_cores);
        let idle = AtomicIsize::new(n_cores as isize - 1);
        let pool = &*Box::leak(Box::new(Self {
            process,
            n_cores,
            default_threads,
            idle,
            workers: OnceLock::new(),
        }));
        POOL.store(std::ptr::from_ref(pool).cast_mut(), Release);
        pool
    }

    /// `None` if the system cannot spawn threads; the caller then runs every task.
    fn workers(&self) -> Option<&rayon::ThreadPool> {
        let build = || rayon::ThreadPoolBuilder::new().num_threads(self.n_cores).build().ok();
        self.workers.get_or_init(build).as_ref()
    }
}

/// The cores that this process may use, capped by `OMP_NUM_THREADS`.
pub fn available_threads() -> usize {
    Pool::current().default_threads
}

/// Takes up to `requested` permits from `counter`, and returns the number taken.
fn acquire_permits(counter: &AtomicIsize, requested: isize) -> isize {
    let acquired = (counter.fetch_sub(requested, AcqRel)).clamp(0, requested);
    counter.fetch_add(requested - acquired, AcqRel);
    acquired
}

/// Releases a waiting thread's permits until it is dropped.
struct IdleGuard<'a>([&'a AtomicIsize; 2]);

impl<'a> IdleGuard<'a> {
    fn new(counters: [&'a AtomicIsize; 2]) -> Self {
        for counter in counters {
            counter.fetch_add(1, AcqRel);
        }
        Self(counters)
    }
}

impl Drop for IdleGuard<'_> {
    fn drop(&mut self) {
        for counter in self.0 {
            counter.fetch_sub(1, AcqRel);
        }
    }
}

/// Releases a borrowed worker's permits on drop, even if its task panics.
struct WorkerGuard<'a>([&'a AtomicIsize; 3]);

impl Drop for WorkerGuard<'_> {
    fn drop(&mut self) {
        for counter in self.0 {
            counter.fetch_add(1, AcqRel);
        }
    }
}

#[derive(Default)]
struct Progress {
    stage: &'static str,
    n_steps: usize,
    best_loss: Option<f64>,
    last_report: Option<Instant>,
}

/// The execution context of one job: its thread limit, progress callback and cancellation flag.
/// The default uses [`available_threads`] and no callback.
#[derive(Default)]
pub struct Runner<'a> {
    threads: Option<usize>,
    /// The pool and this job's remaining worker permits, initialized on first use.
    permits: OnceLock<(&'static Pool, AtomicIsize)>,
    callback: Option<(Callback<'a>, ThreadId)>,
    progress: Mutex<Progress>,
    completed_steps: AtomicUsize,
    cancelled: AtomicBool,
}

impl<'a> Runner<'a> {
    /// Uses at most `threads` threads, or [`available_threads`] for `None`.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        check_range("n_jobs", threads.unwrap_or(1), 1..=usize::MAX)?;
        Ok(Self { threads, ..Self::default() })
    }

    /// Calls `callback` about twenty times a second, on this thread only.
    pub fn reporting_to(self, callback: Callback<'a>) -> Self {
        Self { callback: Some((callback, thread::current().id())), ..self }
    }

    /// Starts a stage of `n_steps` steps.
    pub(crate) fn begin_stage(&self, stage: &'static str, n_steps: usize) {
        let mut progress = self.progress.lock().expect(NOT_POISONED);
        (progress.stage, progress.n_steps) = (stage, n_steps);
        self.completed_steps.store(0, Relaxed);
    }

    /// Records the lowest out-of-fold loss so far.
    pub(crate) fn set_best_loss(&self, loss: f64) {
        self.progress.lock().expect(NOT_POISONED).best_loss = Some(loss);
    }

    /// Records `n_steps` completed steps, and fails if the job was cancelled.
    pub(crate) fn add_progress(&self, n_steps: usize) -> Result<()> {
        self.completed_steps.fetch_add(n_steps, Relaxed);
        self.check_cancelled()
    }

    /// Calls the callback if a report is due, and fails if the job was cancelled.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if let Some((callback, caller)) = self.callback
            && caller == thread::current().id()
            && !self.cancelled.load(Relaxed)
            && let Some(report) = self.take_due_report()
            && callback(report).is_break()
        {
            self.cancelled.store(true, Relaxed);
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    fn take_due_report(&self) -> Option<Report> {
        let mut progress = self.progress.lock().expect(NOT_POISONED);
        let now = Instant::now();
        if now - *progress.last_report.get_or_insert(now) < REPORT_INTERVAL {
            return None;
        }
        progress.last_report = Some(now);
        let fraction = self.completed_steps.load(Relaxed) as f64 / progress.n_steps.max(1) as f64;
        Some(Report {
            stage: progress.stage,
            share: fraction.min(1.0),
            best_loss: progress.best_loss,
        })
    }

    /// Applies `task` to every item and returns the results in order. `estimated_nanoseconds` is
    /// the total time on one thread; it only determines whether to run in parallel.
    pub(crate) fn map<I, T: Send>(
        &self,
        items: impl ExactSizeIterator<Item = I> + Send,
        estimated_nanoseconds: usize,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let has_multiple = items.len() > 1;
        let run_task = |item| {
            if has_multiple {
                self.check_cancelled()?;
            }
            task(item)
        };
        let is_short = estimated_nanoseconds < MIN_PARALLEL_NANOSECONDS;
        if !has_multiple || is_short || self.threads == Some(1) {
            return items.map(run_task).collect();
        }
        let requested = items.len() - 1;
        let queue = Mutex::new(items.enumerate());
        let results = Mutex::new(Vec::with_capacity(requested + 1));
        let failed = AtomicBool::new(false);
        self.run_parallel(requested, &|| {
            while !failed.load(Relaxed) {
                let next = queue.lock().expect(NOT_POISONED).next();
                let Some((index, item)) = next else { break };
                let result = run_task(item);
                failed.fetch_or(result.is_err(), Relaxed);
                results.lock().expect(NOT_POISONED).push((index, result));
            }
        });
        let mut results = results.into_inner().expect(NOT_POISONED);
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Runs `work` on this thread and on up to `requested` idle workers.
    fn run_parallel(&self, requested: usize, work: &(dyn Fn() + Sync)) {
        let (pool, permits) = self.permits.get_or_init(|| {
            let pool = Pool::current();
            let threads = self.threads.unwrap_or(pool.default_threads).min(pool.n_cores);
            (pool, AtomicIsize::new(threads as isize - 1))
        });
        let Some(workers) = (permits.load(Relaxed) > 0).then(|| pool.workers()).flatten() else {
            return work();
        };
        let allowed = acquire_permits(permits, requested.min(pool.n_cores) as isize);
        let borrowed = acquire_permits(&pool.idle, allowed);
        permits.fetch_add(allowed - borrowed, AcqRel);
        let finished = AtomicIsize::new(0);
        workers.in_place_scope(|scope| {
            for _ in 0..borrowed {
                scope.spawn(|_| {
                    let _guard = WorkerGuard([&pool.idle, permits, &finished]);
                    work();
                });
            }
            work();
            // While this thread waits, a running task may use its permit to borrow a worker.
            let _guard = IdleGuard::new([&pool.idle, permits]);
            let wait_start = Instant::now();
            while finished.load(Acquire) < borrowed {
                // If this thread is a worker, it may be the only one free to run that borrowed
                // work.
                if workers.yield_now() == Some(rayon::Yield::Executed) {
                    continue;
                }
                if wait_start.elapsed() < SPIN_DURATION {
                    thread::yield_now();
                } else {
                    // The workers check the cancellation flag themselves.
                    let _ = self.check_cancelled();
                    thread::sleep(SPIN_DURATION / 10);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_maps_preserve_order() {
        let runner = Runner::default();
        let sums = runner.map(0..50usize, usize::MAX, |i| {
            Ok(runner.map(0..i, usize::MAX, Ok)?.iter().sum::<usize>())
        });
        assert_eq!(sums, Ok((0..50).map(|i| (0..i).sum()).collect()));
    }

    #[test]
    fn map_returns_error_with_lowest_index() {
        let task = |column| if column < 7 { Ok(()) } else { Err(Error::Infinite { column }) };
        let result = Runner::default().map(0..100usize, usize::MAX, task);
        assert_eq!(result, Err(Error::Infinite { column: 7 }));
    }

    #[test]
    fn callback_cancels_tasks_on_every_thread() {
        let cancel = |_| ControlFlow::Break(());
        let runner = Runner::default().reporting_to(&cancel);
        let run_until_cancelled = |_| -> Result<()> {
            loop {
                runner.check_cancelled()?;
            }
        };
        assert_eq!(runner.map(0..4, usize::MAX, run_until_cancelled), Err(Error::Cancelled));
    }

    #[test]
    fn nesting_deeper_than_worker_count_does_not_deadlock() {
        // At each depth, the caller is already waiting when its worker recurses.
        fn recurse(runner: &Runner, depth: usize) -> Result<usize> {
            let task = |index: u32| {
                thread::sleep(Duration::from_millis(10) * (1 + 2 * index));
                if index == 0 || depth == 0 { Ok(1) } else { recurse(runner, depth - 1) }
            };
            Ok(runner.map(0..2, usize::MAX, task)?.iter().sum())
        }
        let ((sender, receiver), depth) = (std::sync::mpsc::channel(), Pool::current().n_cores + 1);
        thread::spawn(move || sender.send(recurse(&Runner::default(), depth)));
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok(Ok(depth + 2)));
    }
}
