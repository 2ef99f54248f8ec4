//! Sorts slices into tracks on which any two are apart, or one lies within the other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Slice, Track, Unsorted};
use crate::store::Column;

pub fn tracks(unsorted: Unsorted) -> Vec<Track> {
    let named = |(name, slices): (String, _)| {
        nest(slices).into_iter().map(move |slices| Track { name: name.clone(), slices })
    };
    unsorted.into_iter().flat_map(named).filter(|track| !track.slices.is_empty()).collect()
}

/// The first list has all that nest. Each of the others has slices that are apart.
fn nest(mut slices: Column<Slice>) -> Vec<Column<Slice>> {
    slices.sort_by_key(|slice| (slice.start_ns, Reverse(slice.end_ns)));
    let (mut open_until, mut lists) = (Column::<u64>::new(), vec![Column::new()]);
    let mut free_from = BinaryHeap::<Reverse<(u64, usize)>>::new();
    slices.retain_mut(|slice| {
        open_until.truncate(
            open_until
                .iter()
                .rposition(|&end_ns| end_ns > slice.start_ns)
                .map_or(0, |last| last + 1),
        );
        if open_until.last().is_none_or(|&end_ns| slice.end_ns <= end_ns) {
            slice.depth = open_until.len() as u32;
            open_until.push(slice.end_ns);
            return true;
        }
        let list = match free_from.peek() {
            Some(&Reverse((free_ns, list))) if free_ns <= slice.start_ns => {
                free_from.pop();
                list
            }
            _ => {
                lists.push(Column::new());
                lists.len() - 1
            }
        };
        free_from.push(Reverse((slice.end_ns, list)));
        lists[list].push(*slice);
        false
    });
    lists[0] = slices;
    lists
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::trace::Span;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_slice_is_kept_and_none_cross(spans in prop::collection::vec((0..40u64, 0..15u64), 0..40)) {
            let slice = |(label, &(start_ns, length))| {
                Slice::new(Span { start_ns, end_ns: start_ns + length }, label)
            };
            let lists = nest((0..).zip(&spans).map(slice).collect());
            let mut labels: Vec<_> = lists.iter().flatten().map(|slice| slice.label).collect();
            labels.sort_unstable();
            prop_assert!(labels.into_iter().eq(0..spans.len() as u32));
            for list in &lists {
                for (index, inner) in list.iter().enumerate() {
                    let around = || list[..index].iter().filter(|outer| outer.end_ns > inner.start_ns);
                    prop_assert!(around().all(|outer| inner.end_ns <= outer.end_ns));
                    prop_assert_eq!(around().count(), inner.depth as usize);
                }
            }
        }
    }
}
