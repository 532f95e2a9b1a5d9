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
