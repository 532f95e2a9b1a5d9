use std::fs;

use futures::FutureExt;
use rdd_storage_api::StorageLevel as Level;

use super::*;

// STO-01, STO-11, STO-16
#[test]
fn every_level_keeps_the_same_blocks_in_its_own_form_and_place() {
    for level in Level::ALL.into_iter().filter(|level| level.stores()) {
        let executor = Executor::alone(4);
        assert!(executor.put(id(1, 0), level, 3) && executor.put(id(1, 1), level, 0));
        assert_eq!(executor.get(id(1, 0)).unwrap(), [1, 2, 3]);
        assert_eq!(executor.get(id(1, 1)), Some(Vec::new()));
        let place = if level.uses_memory() { (3, 0) } else { (0, 3) };
        assert_eq!(executor.place(id(1, 0)), Some(place), "{level}");
        assert_eq!(executor.reserved() / BLOCK, place.0 as usize);
        assert_eq!(executor.reported(id(1, 0)).unwrap().copies, 1);
        let first = wait(executor.open(id(1, 0)).unwrap().try_next()).unwrap().unwrap();
        assert_eq!(first.is_encoded(), !level.deserialized());
        if level.uses_off_heap() {
            assert_eq!(first.to_bytes().unwrap().as_ptr().addr() % 4096, 0, "its own pages");
        }
    }
}

// STO-03, EXE-15
#[test]
fn an_abandoned_put_leaves_no_block_lock_memory_or_file() {
    for blocks in [1, 5] {
        let executor = Executor::alone(2);
        let mut writer = executor.lock(id(1, 0), Level::MEMORY_AND_DISK);
        (0..blocks).for_each(|n| assert!(wait(writer.append(block(n))).unwrap().is_none()));
        drop(writer);
        assert_eq!((executor.reserved(), executor.files().len()), (0, 0));
        assert_eq!(executor.get(id(1, 0)), None);
    }
}

// STO-04
#[test]
fn tasks_wait_for_the_writer_and_one_takes_over_if_it_fails() {
    let executor = Executor::alone(2);
    let view = executor.manager.view();
    let failing = executor.lock(id(1, 0), Level::MEMORY_ONLY);
    let [mut second, mut third] = [(); 2].map(|()| view.get_or_lock(id(1, 0), Level::MEMORY_ONLY));
    assert!((&mut second).now_or_never().is_none() && (&mut third).now_or_never().is_none());
    drop(failing);
    let Ok(Lookup::Miss(writer)) = wait(second) else { panic!("it should take over") };
    assert!((&mut third).now_or_never().is_none());
    drop(wait(writer.commit(Bytes::new())).unwrap());
    assert!(matches!(wait(third), Ok(Lookup::Hit { .. })));
}

// STO-05, STO-06
#[test]
fn a_partition_that_does_not_fit_goes_to_disk_or_back_to_its_task() {
    let executor = Executor::alone(2);
    assert!(executor.put(id(1, 0), Level::MEMORY_AND_DISK, 20));
    assert_eq!(executor.get(id(1, 0)).unwrap(), Vec::from_iter(1..=20));
    assert_eq!(executor.place(id(1, 0)), Some((0, 20)));
    assert_eq!(executor.manager.env.memory.usage().peak, 2 * BLOCK);

    let mut writer = executor.lock(id(2, 0), Level::MEMORY_ONLY);
    let given_back = (1..).find_map(|n| wait(writer.append(block(n))).unwrap()).unwrap();
    drop(writer);
    assert_eq!(numbers(given_back).unwrap(), [1, 2, 3]);
    assert_eq!((executor.reserved(), executor.place(id(2, 0))), (0, None));
}

// STO-06, STO-08
#[test]
fn the_last_room_goes_to_the_first_blocks_of_a_partition_on_disk() {
    let executor = Executor::alone(6);
    assert!(executor.put(id(1, 0), Level::MEMORY_AND_DISK, 4));
    assert!(executor.put(id(1, 1), Level::MEMORY_AND_DISK, 5));
    assert_eq!(executor.place(id(1, 1)), Some((2, 5)));
    assert_eq!(executor.get(id(1, 1)).unwrap(), [1, 2, 3, 4, 5]);

    executor.get(id(1, 0));
    assert!(executor.put(id(2, 0), Level::MEMORY_ONLY, 1));
    assert_eq!([0, 1].map(|p| executor.place(id(1, p)).unwrap()), [(4, 0), (0, 5)]);
    assert_eq!(executor.get(id(1, 1)).unwrap(), [1, 2, 3, 4, 5]);
}

// STO-07, STO-08
#[test]
fn eviction_takes_the_least_recently_used_that_is_not_in_use() {
    let executor = Executor::alone(4);
    assert!(executor.put(id(1, 0), Level::MEMORY_ONLY, 1));
    let _in_use = executor.open(id(1, 0));
    (1..4).for_each(|partition| assert!(executor.put(id(1, partition), Level::MEMORY_ONLY, 1)));
    executor.get(id(1, 1));
    assert!(executor.put(id(2, 0), Level::MEMORY_ONLY, 1));
    let kept = [0, 1, 2, 3].map(|partition| executor.place(id(1, partition)).is_some());
    assert_eq!(kept, [true, true, false, true]);
}

// STO-07
#[test]
fn nothing_is_evicted_for_its_own_rdd_or_in_vain() {
    let executor = Executor::alone(2);
    assert!(executor.put(id(1, 0), Level::MEMORY_ONLY, 2));
    assert!(!executor.put(id(1, 1), Level::MEMORY_ONLY, 1));
    let mut writer = executor.lock(id(2, 0), Level::MEMORY_ONLY);
    assert!(wait(writer.append(Block::from_payload(1, &[0; 3 * BLOCK]))).unwrap().is_some());
    assert_eq!(executor.place(id(1, 0)), Some((2, 0)));
}

// STO-08, STO-14
#[test]
fn a_task_evicts_to_disk_and_a_read_brings_the_partition_back() {
    let executor = Executor::alone(4);
    (0..2).for_each(|partition| assert!(executor.put(id(1, partition), Level::MEMORY_AND_DISK, 2)));
    let mut table = executor.manager.env.memory.task().reserve("table");
    table.try_grow(BLOCK).unwrap();
    assert_eq!(executor.get(id(1, 0)).unwrap(), [1, 2]);
    assert_eq!([0, 1].map(|p| executor.place(id(1, p)).unwrap()), [(0, 2), (2, 0)]);
    drop(table);
    assert_eq!(executor.get(id(1, 0)).unwrap(), [1, 2]);
    assert_eq!(executor.place(id(1, 0)), Some((2, 2)));
}

// STO-09
#[test]
fn a_removed_partition_lasts_as_long_as_its_readers_beside_a_new_one() {
    for level in [Level::MEMORY_ONLY, Level::DISK_ONLY] {
        let executor = Executor::alone(4);
        assert!(executor.put(id(1, 0), level, 2));
        let readers = [(); 2].map(|()| executor.open(id(1, 0)).unwrap());
        executor.manager.remove_rdd(RddId(1));
        executor.manager.remove_rdd(RddId(1));
        assert!(executor.put(id(1, 0), level, 1));
        readers.into_iter().for_each(|reader| assert_eq!(numbers(reader).unwrap(), [1, 2]));
        assert_eq!(executor.get(id(1, 0)).unwrap(), [1]);
        assert_eq!(executor.reserved() / BLOCK + executor.files().len(), 1);
    }
}

// STO-10
#[test]
fn a_damaged_file_fails_its_reader_once_and_is_then_a_miss() {
    let damages: [fn(&mut Vec<u8>); 2] =
        [|file| file.truncate(BLOCK), |file| file[2 * BLOCK - 1] ^= 1];
    for damage in damages {
        let executor = Executor::alone(4);
        assert!(executor.put(id(1, 0), Level::DISK_ONLY, 2));
        let path = executor.files().remove(0);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        let read = numbers(executor.open(id(1, 0)).unwrap());
        std::assert_matches!(read, Err(StorageError::Damaged { .. }));
        assert_eq!((executor.place(id(1, 0)), executor.get(id(1, 0))), (None, None));
    }
}

// CLN-03
#[test]
fn a_task_that_outlasts_a_removal_cannot_put_a_block_back() {
    let executor = Executor::alone(4);
    let old_view = executor.manager.view();
    let mut begun = executor.lock(id(1, 0), Level::DISK_ONLY);
    executor.manager.remove_rdd(RddId(1));
    assert!(wait(begun.append(block(1))).unwrap().is_none());
    assert_eq!(numbers(wait(begun.commit(Bytes::new())).unwrap()).unwrap(), [1]);
    let Ok(Lookup::Miss(mut late)) = wait(old_view.get_or_lock(id(1, 1), Level::DISK_ONLY)) else {
        panic!("nothing is stored")
    };
    assert_eq!(numbers(wait(late.append(block(2))).unwrap().unwrap()).unwrap(), [2]);
    assert!(executor.locations.lock().is_empty() && executor.files().is_empty());
    assert!(executor.put(id(1, 1), Level::DISK_ONLY, 1));
}

// RDD-26
#[test]
fn a_read_at_a_level_with_disk_saves_a_partition_from_being_dropped() {
    let executor = Executor::alone(2);
    assert!(executor.put(id(1, 0), Level::MEMORY_ONLY, 2));
    drop(executor.lookup(id(1, 0), Level::MEMORY_AND_DISK));
    assert!(executor.put(id(2, 0), Level::MEMORY_ONLY, 2));
    assert_eq!(executor.place(id(1, 0)), Some((0, 2)));
}

// STO-07
#[test]
fn what_each_rdd_holds_is_known_after_evictions_reads_and_removals() {
    let executor = Executor::alone(4);
    let others_than = |rdd| executor.manager.table.with(|table| table.held_by_others(RddId(rdd)));
    (0..3).for_each(|partition| assert!(executor.put(id(1, partition), Level::MEMORY_AND_DISK, 1)));
    assert!(executor.put(id(2, 0), Level::MEMORY_ONLY, 2));
    assert_eq!([1, 2, 3].map(others_than), [2 * BLOCK, 2 * BLOCK, 4 * BLOCK]);
    executor.manager.remove_rdd(RddId(2));
    executor.get(id(1, 0));
    assert_eq!([1, 2].map(others_than), [0, 3 * BLOCK]);
}
