use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rdd_storage_api::{Block, Scratch, ScratchFile, StorageError};

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn write_blocks(scratch: &Scratch, sizes: &[usize]) -> ScratchFile {
    let mut writer = scratch.create("../test").unwrap();
    for &size in sizes {
        writer.write_block(&Block::from_payload(size as u64, &vec![9; size])).unwrap();
    }
    writer.finish().unwrap()
}

fn read_sizes(file: &ScratchFile) -> Result<Vec<usize>, StorageError> {
    file.open()?.map(|block| Ok(block?.payload()?.len())).collect()
}

// CLN-07
#[test]
fn the_folder_is_made_on_demand_is_private_and_its_files_delete_themselves() {
    let parent = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(parent.path());
    assert_eq!(entries(parent.path()), 0);
    let sizes = [10, 200_000, 0, 60_000, 60_000];
    let file = write_blocks(&scratch, &sizes);
    let folder = scratch.path().unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(file.path())), (0o700, 0o600));
    assert_eq!(file.path().parent().unwrap(), folder);
    assert_eq!(read_sizes(&file).unwrap(), sizes);
    assert_eq!(scratch.bytes_written(), fs::metadata(file.path()).unwrap().len());
    drop((file, scratch.create("unfinished")));
    assert_eq!(entries(&folder), 0);
    drop(scratch);
    assert_eq!(entries(parent.path()), 0);
}

// STO-10
#[test]
fn a_file_cut_between_blocks_or_deleted_is_an_error_that_names_it() {
    let parent = tempfile::tempdir().unwrap();
    let file = write_blocks(&Scratch::new(parent.path()), &[100, 100]);
    let names_file =
        |error: StorageError| error.to_string().contains(file.path().to_str().unwrap());
    fs::File::options().write(true).open(file.path()).unwrap().set_len(file.size() / 2).unwrap();
    assert!(read_sizes(&file).is_err_and(names_file));
    fs::remove_file(file.path()).unwrap();
    assert!(read_sizes(&file).is_err_and(names_file));
}

// CLN-09
#[test]
fn closing_removes_files_in_use_and_refuses_new_ones() {
    let parent = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(parent.path());
    let _file = write_blocks(&scratch, &[1]);
    scratch.close();
    scratch.close();
    std::assert_matches!(scratch.create("late"), Err(StorageError::Closed));
    assert_eq!(entries(parent.path()), 0);
}

#[test]
fn a_folder_removed_from_outside_is_made_again() {
    let parent = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(parent.path());
    write_blocks(&scratch, &[1]);
    fs::remove_dir_all(scratch.path().unwrap()).unwrap();
    assert_eq!(read_sizes(&write_blocks(&scratch, &[2])).unwrap(), [2]);
}

#[test]
fn a_sweep_removes_only_scratch_folders_that_nobody_holds() {
    let parent = tempfile::tempdir().unwrap();
    let live = write_blocks(&Scratch::new(parent.path()), &[1]);
    let path = |name| parent.path().join(name);
    fs::create_dir_all(path("rdd-scratch-dead/inner")).unwrap();
    fs::create_dir_all(path("documents/inner")).unwrap();
    std::os::unix::fs::symlink(path("documents"), path("rdd-scratch-link")).unwrap();
    assert_eq!(Scratch::remove_stale(parent.path()), 1);
    assert!(!path("rdd-scratch-dead").exists() && path("documents/inner").exists());
    assert_eq!(read_sizes(&live).unwrap(), [1]);
}

// STO-10
#[test]
fn an_intact_block_in_the_place_of_another_is_damage() {
    let parent = tempfile::tempdir().unwrap();
    let mut writer = Scratch::new(parent.path()).create("twins").unwrap();
    (0..2).for_each(|n| writer.write_block(&Block::from_payload(1, &[n; 8])).unwrap());
    let file = writer.finish().unwrap();
    let (reader, bytes) = (file.open().unwrap(), fs::read(file.path()).unwrap());
    assert_eq!(reader.blocks_at(0, 64).unwrap().len(), 2);
    fs::write(file.path(), bytes[..32].repeat(2)).unwrap();
    assert!(reader.block_at(0).is_ok());
    std::assert_matches!(reader.block_at(32), Err(StorageError::Damaged { .. }));
    std::assert_matches!(reader.blocks_at(0, 64), Err(StorageError::Damaged { .. }));
    assert!(read_sizes(&file).is_err());
}
