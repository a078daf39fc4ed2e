//! Whatever gathers while the calls to a store are under way becomes the next call. There is no
//! timer: a lone request waits for nothing, and a crowd shares one round trip and one sync.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use domain::{Code, Error, Result};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Jobs in one call.
    pub batch: usize,
    /// Calls that one thread has under way for one key.
    pub calls: usize,
    /// Jobs of one key that have no answer yet. Further ones are refused.
    pub waiting: usize,
}

impl Limits {
    /// For jobs whose number their callers bound.
    pub const fn new(batch: usize, calls: usize) -> Self {
        Self { batch, calls, waiting: usize::MAX }
    }
}

type Call<Key, Job, Answer> =
    dyn Fn(Key, Vec<Job>) -> BoxFuture<'static, Result<Vec<Answer>>> + Send + Sync;
type Waiter<Job, Answer> = (Job, oneshot::Sender<Result<Answer>>);

/// Jobs share a call only with others of their key.
pub struct Batcher<Key, Job, Answer> {
    call: Box<Call<Key, Job, Answer>>,
    queues: Mutex<HashMap<Key, Queue<Job, Answer>>>,
    limits: Limits,
}

struct Queue<Job, Answer> {
    /// Each thread batches its own jobs, so that no answer has to wake another core.
    by_thread: HashMap<ThreadId, ThreadQueue<Job, Answer>>,
    /// Each job holds a clone until it has its answer, so the count includes those in a call.
    unanswered: Arc<()>,
}

/// It exists for as long as a task is draining it.
struct ThreadQueue<Job, Answer> {
    gathered: VecDeque<Waiter<Job, Answer>>,
    tasks: usize,
    /// One of the tasks is about to take what has gathered.
    claimed: bool,
}

impl<Key, Job, Answer> Batcher<Key, Job, Answer>
where
    Key: Copy + Eq + Hash + Send + Sync + 'static,
    Job: Send + 'static,
    Answer: Send + 'static,
{
    /// `call` returns an answer for each job, in their order, or one error for them all.
    pub fn new<F>(
        limits: Limits,
        call: impl Fn(Key, Vec<Job>) -> F + Send + Sync + 'static,
    ) -> Arc<Self>
    where
        F: Future<Output = Result<Vec<Answer>>> + Send + 'static,
    {
        let call = Box::new(move |key, jobs| Box::pin(call(key, jobs)) as BoxFuture<_>);
        Arc::new(Self { call, queues: Mutex::default(), limits })
    }

    /// The call that answers a job begins after the job was submitted. A job whose caller has
    /// left by then is dropped.
    pub async fn submit(self: &Arc<Self>, key: Key, job: Job) -> Result<Answer> {
        let (answer, answered) = oneshot::channel();
        let _place = self.enqueue(key, (job, answer))?;
        answered.await.unwrap_or_else(|_| Err(Error::unavailable("The service is stopping.")))
    }

    fn enqueue(self: &Arc<Self>, key: Key, waiter: Waiter<Job, Answer>) -> Result<Arc<()>> {
        let mut queues = self.queues.lock();
        let empty = || Queue { by_thread: HashMap::default(), unanswered: Arc::default() };
        let queue = queues.entry(key).or_insert_with(empty);
        if Arc::strong_count(&queue.unanswered) > self.limits.waiting {
            return Err(Error::new(
                Code::Overloaded,
                "Too many requests are waiting for this sale.",
            ));
        }
        let thread = thread::current().id();
        let idle = || ThreadQueue { gathered: VecDeque::new(), tasks: 0, claimed: false };
        let own_queue = queue.by_thread.entry(thread).or_insert_with(idle);
        own_queue.gathered.push_back(waiter);
        if !own_queue.claimed && own_queue.tasks < self.limits.calls {
            (own_queue.tasks, own_queue.claimed) = (own_queue.tasks + 1, true);
            tokio::spawn(self.clone().drain(key, thread));
        }
        Ok(queue.unanswered.clone())
    }

    async fn drain(self: Arc<Self>, key: Key, thread: ThreadId) {
        while let Some(batch) = self.next_batch(key, thread).await {
            let (jobs, callers): (_, Vec<_>) = batch.into_iter().unzip();
            match (self.call)(key, jobs).await {
                Ok(answers) => {
                    for (caller, answer) in callers.into_iter().zip(answers) {
                        let _ = caller.send(Ok(answer));
                    }
                }
                Err(error) => {
                    for caller in callers {
                        let _ = caller.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    async fn next_batch(&self, key: Key, thread: ThreadId) -> Option<Vec<Waiter<Job, Answer>>> {
        // Lets the requests that have already arrived join first.
        tokio::task::yield_now().await;
        let mut queues = self.queues.lock();
        let by_thread = &mut queues.get_mut(&key)?.by_thread;
        let own_queue = by_thread.get_mut(&thread)?;
        own_queue.claimed = false;
        let waiting = std::iter::from_fn(|| own_queue.gathered.pop_front());
        let batch: Vec<_> =
            waiting.filter(|(_, caller)| !caller.is_closed()).take(self.limits.batch).collect();
        if !batch.is_empty() {
            return Some(batch);
        }
        own_queue.tasks -= 1;
        if own_queue.tasks == 0 {
            by_thread.remove(&thread);
        }
        if by_thread.is_empty() {
            queues.remove(&key);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{FutureExt, join_all};

    use super::*;

    #[tokio::test]
    async fn a_slow_call_holds_up_no_job_until_every_call_is_slow() {
        let (began, mut calls) = tokio::sync::mpsc::unbounded_channel();
        let until_told = move |(), jobs: Vec<u8>| {
            let (finish, told) = oneshot::channel::<()>();
            began.send((jobs.clone(), finish)).unwrap();
            told.map(|_| Ok(jobs))
        };
        let batcher = Batcher::new(Limits::new(9, 2), until_told);
        for job in 1..=4 {
            let batcher = batcher.clone();
            tokio::spawn(async move { batcher.submit((), job).await });
            for _ in 0..10 {
                tokio::task::yield_now().await;
            }
        }
        let (first, second) = (calls.try_recv().unwrap(), calls.try_recv().unwrap());
        assert_eq!((first.0, second.0), (vec![1], vec![2]));
        assert!(calls.is_empty());
        second.1.send(()).unwrap();
        assert_eq!(calls.recv().await.unwrap().0, [3, 4]);
    }

    #[tokio::test]
    async fn batches_by_key_within_the_limits() {
        let with_company =
            async |_, jobs: Vec<u8>| Ok(jobs.iter().map(|job| (*job, jobs.len())).collect());
        let batcher = Batcher::new(Limits { batch: 2, calls: 1, waiting: 3 }, with_company);
        let jobs = [('a', 1), ('b', 2), ('a', 3), ('a', 4), ('a', 5)];
        let answers = join_all(jobs.map(|(key, job)| batcher.submit(key, job))).await;
        let answers: Vec<_> =
            answers.into_iter().map(|one| one.map_err(|error| error.code)).collect();
        assert_eq!(
            answers,
            [Ok((1, 2)), Ok((2, 1)), Ok((3, 2)), Ok((4, 1)), Err(Code::Overloaded)]
        );
        assert_eq!(batcher.submit('a', 6).await.unwrap(), (6, 1));
    }
}
