//! Records that own memory go through narrow steps one at a time.

use crate::*;

#[test]
fn a_record_is_used_up_before_the_next_is_made() -> Result<()> {
    let shared = Arc::new(());
    let made = threads().range(0..5000u64, 1).map(move |n| (n, shared.clone()));
    let even = made.filter(|(n, _)| n % 2 == 0).map_values(|held| (Arc::strong_count(&held), held));
    // One count is the closure's own.
    let alive = even.union(&even).coalesce(1).map(|(_, (holders, _))| holders - 1).collect()?;
    assert_eq!(alive, [1; 5000]);
    Ok(())
}

#[test]
fn fed_lent_and_owned_records_keep_their_order_through_every_consumer() -> Result<()> {
    let ctx = threads();
    let all: Vec<String> = (0..3000).map(|n| n.to_string()).collect();
    let lent = ctx.parallelize(all.clone(), 1);
    let sources = [lent.map(|text| text), lent.map_partitions(|texts| texts), lent];
    let expected: Vec<String> = all.into_iter().filter(|text| !text.contains('7')).collect();
    for source in sources {
        let kept = source.filter(|text| !text.ends_with('7')).filter(|text| !text.contains('7'));
        assert_eq!(kept.collect()?, expected);
        assert_eq!(kept.take(10)?, expected[..10]);
        assert_eq!(kept.count()?, expected.len() as u64);
        assert_eq!(kept.map_ref(String::clone).collect()?, expected);
        assert_eq!(kept.reduce(|a, b| a + &b)?, expected.concat());
        let append = |all: &mut String, text: &String| all.push_str(text);
        let joined = kept.aggregate_ref(String::new(), append, |all, part| *all += &part)?;
        assert_eq!(joined, expected.concat());
    }
    Ok(())
}

#[test]
fn flat_maps_and_fallible_steps_hand_on_one_record_at_a_time() -> Result<()> {
    let shared = Arc::new(());
    let made = threads().range(0..5000u64, 1).map(move |_| shared.clone());
    let checked = made.try_map(Ok::<_, Error>).try_filter(|_| Ok::<_, Error>(true));
    let copies = checked.flat_map(|held| std::iter::repeat_n(held, 1));
    // The closure's own, and the record.
    assert_eq!(copies.map(|held| Arc::strong_count(&held)).collect()?, [2; 5000]);
    Ok(())
}

#[test]
fn fallible_steps_report_their_first_error_whether_records_are_fed_or_lent() {
    let lent = threads().parallelize((0..3000).map(|n| n.to_string()), 1);
    let check = |text: &String| match text.len() {
        ..=3 => Ok(true),
        _ => Err(Error::user(format!("{text} is too long"))),
    };
    for texts in [lent.map(|text| text), lent] {
        let mapped = texts.try_map(move |text| check(&text));
        for error in [failure(texts.try_filter(check).count()), failure(mapped.count())] {
            assert!(format!("{error:?}").contains("1000 is too long"), "{error:?}");
        }
    }
}

#[test]
fn a_flat_map_resumes_wherever_a_batch_ends() -> Result<()> {
    let texts = threads().range(0..300usize, 1).map(|n| n.to_string());
    let copies = |text: String| vec![text.clone(); text.parse::<usize>().unwrap() % 7 * 250];
    let all = || (0..300).map(|n| n.to_string());
    assert_eq!(texts.flat_map(copies).collect()?, Vec::from_iter(all().flat_map(copies)));
    assert_eq!(texts.flat_map(copies).take(251)?.last().unwrap(), "2");
    let thrice = |text: String| [0, 1, 2].map(|n| (n, text.clone()));
    let lent = texts.cache()?;
    assert_eq!(lent.flat_map(thrice).collect()?, Vec::from_iter(all().flat_map(thrice)));
    assert_eq!(lent.flat_map(thrice).take(4)?.len(), 4);
    Ok(())
}

/// Enough records to be encoded in the shuffle, and so to reach the reducer one at a time.
#[test]
fn keyed_operations_on_decoded_records_miss_none() -> Result<()> {
    let ctx = threads();
    let key = |n: usize| format!("a key with the number {n}");
    let left = ctx.range(0..30_000usize, 1).map(move |n| (key(n % 10_000), n));
    // Key 0 has more matches than fit in a batch, odd keys have none, and the last has no left side.
    let right: Vec<usize> = (0..=10_000).step_by(2).chain([0; 1500]).chain([4, 4, 8]).collect();
    let mut expected = vec![(None, Some(10_000))];
    for n in 0..30_000 {
        let matches = right.iter().filter(|&&m| m == n % 10_000).count();
        expected.extend(vec![(Some(n), (matches > 0).then_some(n % 10_000)); matches.max(1)]);
    }
    let right = ctx.parallelize(right, 1).map(move |n| (key(n), n));
    assert_eq!(sorted(&left.full_outer_join(&right).values())?, expected);

    let sums = Vec::from_iter((0..10_000).map(|n| 3 * n + 30_000));
    assert_eq!(sorted(&left.reduce_by_key(|a, b| a + b).values())?, sums);
    Ok(())
}
