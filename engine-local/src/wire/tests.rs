//! Two networks in one process, over real loopback sockets.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, StreamExt, TryStreamExt};
use rdd_storage_api::{Block, Endpoint, ExecutorId, Message, Network, PeerError, Replies};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::server::{Reply, Request, frame_of, message_of};
use super::*;
use crate::host::Runtime;

const A: ExecutorId = ExecutorId(0);
const B: ExecutorId = ExecutorId(1);
const LONG: Duration = Duration::from_secs(60);

struct Serve<F>(F);

impl<F: Fn(Message) -> Replies + Send + Sync> Endpoint for Serve<F> {
    fn serve(self: Arc<Self>, request: Message) -> Replies {
        self.0(request)
    }
}

struct Pair {
    runtime: Arc<Runtime>,
    a: Arc<TcpNetwork>,
    b: Arc<TcpNetwork>,
    _endpoint: Arc<dyn Endpoint>,
}

fn credentials(secret: &Secret, encrypted: bool) -> Arc<Credentials> {
    // The address only chooses between plain and encrypted; nothing connects to it.
    let driver = if encrypted { Ipv4Addr::new(192, 0, 2, 1) } else { Ipv4Addr::LOCALHOST };
    Credentials::new(secret.clone(), driver.into()).unwrap()
}

impl Pair {
    fn new(serve: impl Fn(Message) -> Replies + Send + Sync + 'static) -> Self {
        let both = credentials(&Secret::new().unwrap(), false);
        Self::with([both.clone(), both], Patience::default(), serve)
    }

    fn with(
        [a, b]: [Arc<Credentials>; 2],
        patience: Patience,
        serve: impl Fn(Message) -> Replies + Send + Sync + 'static,
    ) -> Self {
        let runtime = Arc::new(Runtime::start(1).unwrap());
        let [a, b] = [(A, a), (B, b)].map(|(id, credentials)| {
            TcpNetwork::start(id, Ipv4Addr::LOCALHOST.into(), credentials, patience, &runtime)
                .unwrap()
        });
        a.set_peer(B, Some(b.address));
        let endpoint: Arc<dyn Endpoint> = Arc::new(Serve(serve));
        b.listen("test", Arc::downgrade(&endpoint));
        Self { runtime, a, b, _endpoint: endpoint }
    }

    fn call(&self, to: ExecutorId, request: Message) -> Result<Vec<Message>, PeerError> {
        self.runtime.block_on(self.a.call(to, "test", request).try_collect())
    }
}

fn echo(request: Message) -> Replies {
    stream::iter([Ok(request.clone()), Ok(request)]).boxed()
}

fn expect_echo(pair: &Pair) {
    let payload = vec![7; 3 << 20];
    let request = Message::new(&"hello", vec![Block::from_payload(5, &payload)]).unwrap();
    let replies = pair.call(B, request).unwrap();
    assert_eq!(replies.len(), 2);
    assert_eq!(replies[1].header::<String>().unwrap(), "hello");
    assert!(replies[1].blocks[0].payload().unwrap() == payload);
}

fn expect_unreachable(result: Result<Vec<Message>, PeerError>, why: &str) {
    match result {
        Err(PeerError::Unreachable { reason, .. }) => assert!(reason.contains(why), "{reason}"),
        other => panic!("expected an unreachable peer, not {other:?}"),
    }
}

#[test]
fn replies_arrive_whole_and_in_order_on_a_connection_that_is_used_again() {
    let pair = Pair::new(echo);
    (0..3).for_each(|_| expect_echo(&pair));
}

#[test]
fn an_endpoints_error_or_panic_ends_the_replies() {
    let pair = Pair::new(|_| stream::iter([Err(PeerError::failed("no"))]).boxed());
    assert_eq!(pair.call(B, Message::default()).unwrap_err().to_string(), "no");
    let pair = Pair::new(|_| std::panic::resume_unwind(Box::new(())));
    std::assert_matches!(pair.call(B, Message::default()), Err(PeerError::Failed(_)));
}

#[test]
fn another_application_is_refused() {
    for encrypted in [false, cfg!(feature = "tls")] {
        let strangers = [(); 2].map(|()| credentials(&Secret::new().unwrap(), encrypted));
        let pair = Pair::with(strangers, Patience::default(), echo);
        let why = if encrypted { "certificate" } else { "does not belong" };
        expect_unreachable(pair.call(B, Message::default()), why);
    }
}

#[test]
fn a_port_that_another_executor_has_taken_over_is_refused() {
    let pair = Pair::new(echo);
    pair.a.set_peer(ExecutorId(2), Some(pair.b.address));
    expect_unreachable(pair.call(ExecutorId(2), Message::default()), "does not belong");
}

#[cfg(feature = "tls")]
#[test]
fn off_loopback_connections_are_encrypted() {
    let secret = Secret::new().unwrap();
    let [plain, encrypted] = [false, true].map(|encrypted| credentials(&secret, encrypted));
    expect_echo(&Pair::with([encrypted.clone(), encrypted.clone()], Patience::default(), echo));
    let mixed = Pair::with([plain, encrypted], Patience::default(), echo);
    expect_unreachable(mixed.call(B, Message::default()), "");
}

#[cfg(not(feature = "tls"))]
#[test]
fn without_tls_only_loopback_is_allowed() {
    let refused = Credentials::new(Secret::new().unwrap(), Ipv4Addr::new(192, 0, 2, 1).into());
    assert!(refused.err().unwrap().to_string().contains("`tls` feature"));
}

#[test]
fn a_caller_without_the_secret_is_cut_off_before_any_request_is_served() {
    let served = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&served);
    let pair = Pair::new(move |request| {
        count.fetch_add(1, SeqCst);
        echo(request)
    });
    let request = frame_of(&Request { service: "test".into(), header: Bytes::new() }, &[]).unwrap();
    let wrong_proof = [&b"RDDWIRE1"[..], &[0; 64], &request].concat();
    for opening in [&request[..], &[0xff; 64], &wrong_proof] {
        let answer = pair.runtime.block_on(within(LONG, async {
            let mut stream = tokio::net::TcpStream::connect(pair.b.address).await?;
            stream.write_all(opening).await?;
            let mut answer = Vec::new();
            // It ends with a reset if some of what was sent is unread.
            drop(stream.read_to_end(&mut answer).await);
            Ok(answer)
        }));
        assert!(answer.unwrap().len() <= 64, "more than a nonce and a proof came back");
    }
    assert_eq!(served.load(SeqCst), 0);
    expect_echo(&pair);
}

// SHF-12
#[test]
fn an_endpoint_runs_only_a_little_ahead_of_its_caller_and_is_dropped_with_the_call() {
    struct Made(usize, mpsc::Sender<usize>);
    impl Drop for Made {
        fn drop(&mut self) {
            self.1.send(self.0).unwrap();
        }
    }
    let (dropped, made) = mpsc::channel();
    let pair = Pair::new(move |_| {
        let (mut made, block) = (Made(0, dropped.clone()), Block::from_payload(1, &[0; 1 << 20]));
        let mebibyte = move || {
            let made = &mut made;
            made.0 += 1;
            Message::new(&(), vec![block.clone()])
        };
        stream::repeat_with(mebibyte).boxed()
    });
    let mut replies = pair.a.call(B, "test", Message::default());
    pair.runtime.block_on(replies.next()).unwrap().unwrap();
    // Only time can show that it has stalled. Too little cannot fail the test.
    std::thread::sleep(Duration::from_millis(300));
    drop(replies);
    assert!(made.recv_timeout(LONG).unwrap() <= 48);
}

// SHF-13
#[test]
fn a_silent_peer_is_unreachable_and_worth_a_retry_until_it_has_left() {
    let both = credentials(&Secret::new().unwrap(), false);
    let brief = Duration::from_millis(50);
    let patience = Patience { heartbeat: LONG, timeout: brief, retry_wait: brief };
    let pair = Pair::with([both.clone(), both], patience, |_| stream::pending().boxed());
    expect_unreachable(pair.call(B, Message::default()), "silent");
    assert!(pair.runtime.block_on(pair.a.before_retry(B)));
    pair.a.set_peer(B, None);
    assert!(!pair.runtime.block_on(pair.a.before_retry(B)));
    expect_unreachable(pair.call(B, Message::default()), "has left");
    assert_eq!(pair.a.peers(), []);
}

#[test]
fn a_slow_endpoint_is_not_a_silent_peer() {
    let both = credentials(&Secret::new().unwrap(), false);
    let (heartbeat, timeout) = (Duration::from_millis(20), Duration::from_secs(2));
    let patience = Patience { heartbeat, timeout, ..Patience::default() };
    let pair = Pair::with([both.clone(), both], patience, move |request| {
        stream::once(tokio::time::sleep(timeout * 5 / 4)).map(move |()| Ok(request.clone())).boxed()
    });
    assert_eq!(pair.call(B, Message::default()).unwrap().len(), 1);
}

/// Damages each sample in many seeded ways. A decoder may give anything but a panic.
pub(crate) fn fuzz(samples: &[Bytes], decode: impl Fn(Bytes) -> bool) {
    let mut random = fastrand::Rng::with_seed(7);
    for sample in samples {
        assert!(decode(sample.clone()), "the sample itself must decode");
        let mut refused = 0;
        for _ in 0..3000 {
            let mut bytes = sample.to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..=bytes.len());
                match random.u8(..4) {
                    0 => bytes.truncate(at),
                    1 => bytes.insert(at, random.u8(..)),
                    // The markers of MessagePack's longest strings, arrays and maps.
                    2 => drop(
                        bytes.splice(at..at, [[0xc6, 0xdb, 0xdd, 0xdf][random.usize(..4)], 0xff]),
                    ),
                    _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte = random.u8(..)),
                }
            }
            refused += usize::from(!decode(bytes.into()));
        }
        assert!(refused > 0, "no damage was noticed");
    }
}

#[test]
fn damaged_calls_and_replies_are_errors_and_never_panics() {
    let blocks = [Block::from_payload(1, b"one"), Block::from_payload(2, b"and two")];
    let header = Bytes::from_static(b"header");
    let request = frame_of(&Request { service: "test".into(), header: header.clone() }, &blocks);
    fuzz(&[request.unwrap().slice(4..)], |bytes| {
        decode::<Request>(bytes).is_ok_and(|(head, tail)| message_of(head.header, tail).is_ok())
    });
    let replies =
        [Reply::Message(header), Reply::Working, Reply::End(Err(PeerError::failed("no")))];
    let replies = replies.map(|reply| frame_of(&reply, &blocks).unwrap().slice(4..));
    fuzz(&replies, |bytes| decode::<Reply>(bytes).is_ok());
}
