//! Arithmetic on strided sets, against listing every element.

use fastrand::Rng;
use tuck_ir::View;

/// The buffer's elements that a view reaches, in row-major order.
fn elements(view: &View) -> Vec<isize> {
    let mut elements = vec![view.offset()];
    for &(extent, stride) in view.axes() {
        let along = |start: isize| (0..extent as isize).map(move |index| start + index * stride);
        elements = elements.into_iter().flat_map(along).collect();
    }
    elements
}

/// A small view that reaches no negative position. It may be empty, reversed or repeating.
fn random_view(rng: &mut Rng) -> View {
    let rank = rng.usize(0..4);
    let axes: Vec<_> = (0..rank).map(|_| (rng.usize(0..14), rng.isize(-14..15))).collect();
    let view = View::new(0, axes);
    view.shifted(rng.isize(0..20) - view.span().start)
}

/// An element that two views share, and its row-major position in each.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Shared {
    own: isize,
    other: isize,
    element: isize,
}

fn shared_by_search(own: &View, other: &View) -> Vec<Shared> {
    let others = elements(other);
    let mut shared = Vec::new();
    for (own, element) in (0..).zip(elements(own)) {
        if let Some(other) = others.iter().position(|&candidate| candidate == element) {
            shared.push(Shared { own, other: other as isize, element });
        }
    }
    shared
}

fn shared_by_overlaps(own: &View, other: &View) -> Vec<Shared> {
    let mut shared = Vec::new();
    for overlap in own.overlaps(other) {
        let positions = elements(&overlap.own).into_iter().zip(elements(&overlap.other));
        for ((own, other), element) in positions.zip(elements(&overlap.elements)) {
            shared.push(Shared { own, other, element });
        }
    }
    shared.sort_unstable();
    shared
}

#[test]
fn overlaps_hold_each_shared_element_once() {
    let mut rng = Rng::with_seed(1);
    let mut pairs_that_meet = 0;
    for _ in 0..6_000 {
        let own = random_view(&mut rng);
        let other = random_view(&mut rng);
        if other.repeats() {
            continue;
        }
        let found = shared_by_overlaps(&own, &other);
        assert_eq!(found, shared_by_search(&own, &other), "{own:?} {other:?}");
        pairs_that_meet += usize::from(!found.is_empty());
    }
    assert!(pairs_that_meet > 500, "{pairs_that_meet}");
}

#[test]
fn regions_hold_each_element_of_the_tensor_once() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..4_000 {
        let rank = rng.usize(0..5);
        let shape: Vec<_> = (0..rank).map(|_| rng.usize(1..7)).collect();
        let tensor = View::dense(&shape);
        let view = random_view(&mut rng);

        let mut expected = elements(&view);
        expected.retain(|element| tensor.span().contains(element));
        expected.sort_unstable();

        let regions = view.regions(&shape);
        let mut found: Vec<_> =
            regions.iter().flat_map(|region| elements(&tensor.region(region))).collect();
        found.sort_unstable();
        assert_eq!(found, expected, "{view:?} {shape:?}");
    }
}

#[test]
fn the_work_does_not_grow_with_the_elements() {
    let side = 1 << 12;
    let range = View::dense(&[side * side * side / 2]).shifted(12_345_678);
    assert_eq!(range.regions(&[side; 3]).len(), 5);
    let columns = View::new(64, [(side * side, side as isize), (64, 1)]);
    assert_eq!(columns.regions(&[side; 3]).len(), 1);
    assert!(View::dense(&[side; 3]).permuted(&[2, 0, 1]).overlaps(&columns).len() <= 4);
    assert!(range.overlaps(&columns).len() <= 3);
}
