use std::sync::Arc;

use rdd_storage_api::{Block, BlockError, BoxError, Bytes, FrameBuilder, SharedRecords};

struct Octets(Vec<u8>);

impl SharedRecords for Octets {
    fn records(&self) -> u64 {
        self.0.len() as u64
    }

    fn estimated_size(&self) -> usize {
        self.0.len()
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        out.extend(&self.0);
        assert!(!self.0.contains(&13), "unlucky");
        Ok(())
    }
}

fn read(frame: Vec<u8>) -> Result<Vec<u8>, BlockError> {
    Ok(Block::from_bytes(frame)?.payload()?.to_vec())
}

#[test]
fn shared_records_and_built_frames_give_the_same_bytes() {
    let mut builder = FrameBuilder::with_capacity(0);
    builder.buffer().extend([1, 2, 3]);
    let frame = Block::shared(Arc::new(Octets(vec![1, 2, 3]))).to_bytes().unwrap();
    assert_eq!(frame, builder.finish(3).to_bytes().unwrap());
    assert_eq!(Block::from_bytes(frame.clone()).unwrap().records(), 3);
    assert_eq!(read(frame.to_vec()).unwrap(), [1, 2, 3]);
}

#[test]
fn shared_records_come_back_uncopied() {
    let records = Arc::new(Octets(vec![1]));
    let block = Block::shared(records.clone());
    assert!(Arc::ptr_eq(&records, &block.clone().into_shared().unwrap()));
    assert!(block.encoded().unwrap().as_shared::<Octets>().is_none());
}

// STO-10, SHF-15
#[test]
fn every_flipped_bit_and_every_other_length_is_detected() {
    let frame = Block::from_payload(2, b"payload").to_bytes().unwrap().to_vec();
    for bit in 0..frame.len() * 8 {
        let mut damaged = frame.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read(damaged).is_err(), "bit {bit}");
    }
    for len in (0..frame.len() * 2).filter(|len| *len != frame.len()) {
        assert!(read(frame.repeat(2)[..len].to_vec()).is_err(), "length {len}");
    }
    assert!(read(vec![0; Block::HEADER_LEN]).is_err());
}

#[test]
fn concatenated_frames_come_apart_and_a_cut_one_is_an_error() {
    let mut file = Vec::new();
    for payload in [&b"one"[..], b"", b"three"] {
        Block::from_payload(payload.len() as u64, payload).append_to(&mut file).unwrap();
    }
    let records = |block: Result<Block, _>| block.ok().map(|block| block.records());
    for (cut, last) in [(0, Some(5)), (1, None), (10, None)] {
        let mut file = &file[..file.len() - cut];
        let split: Vec<_> = Block::split(Bytes::copy_from_slice(file)).map(records).collect();
        let read = std::iter::from_fn(|| Block::read_from(&mut file).transpose());
        assert_eq!(split, [Some(3), Some(0), last]);
        assert_eq!(read.map(records).collect::<Vec<_>>(), split);
    }
}

#[test]
fn a_panic_while_encoding_is_an_error_and_writes_nothing() {
    let mut out = vec![7];
    let error = Block::shared(Arc::new(Octets(vec![13]))).append_to(&mut out).unwrap_err();
    std::assert_matches!(error, BlockError::Encode(_) if error.to_string().contains("unlucky"));
    assert_eq!(out, [7]);
}
