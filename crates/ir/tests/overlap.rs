//! Arithmetic on strided sets, against listing every element.

use fastrand::Rng;
use tuck_ir::View;

fn listed(view: &View) -> Vec<isize> {
    view.axes().iter().fold(vec![view.offset()], |all, &(extent, stride)| {
        all.iter()
            .flat_map(|at| (0..extent as isize).map(move |index| at + index * stride))
            .collect()
    })
}

fn any_view(rng: &mut Rng) -> View {
    let axes: Vec<_> =
        (0..rng.usize(0..4)).map(|_| (rng.usize(0..14), rng.isize(-14..15))).collect();
    let view = View::new(0, axes);
    view.shifted(rng.isize(0..20) - view.span().start)
}

#[test]
fn overlaps_hold_each_shared_element_once() {
    let (mut rng, mut met) = (Rng::with_seed(1), 0);
    for _ in 0..6_000 {
        let (own, other) = (any_view(&mut rng), any_view(&mut rng));
        if other.repeats() {
            continue;
        }
        let others = listed(&other);
        let shared = |(index, element)| {
            Some((index, others.iter().position(|&at| at == element)? as isize, element))
        };
        let expected: Vec<_> = (0..).zip(listed(&own)).filter_map(shared).collect();
        let mut found = Vec::new();
        for overlap in own.overlaps(&other) {
            let positions = listed(&overlap.own).into_iter().zip(listed(&overlap.other));
            found.extend(
                positions.zip(listed(&overlap.elements)).map(|((own, other), at)| (own, other, at)),
            );
        }
        found.sort_unstable();
        assert_eq!(found, expected, "{own:?} {other:?}");
        met += usize::from(!found.is_empty());
    }
    assert!(met > 500, "{met}");
}

#[test]
fn regions_hold_each_element_of_the_tensor_once() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..4_000 {
        let shape: Vec<_> = (0..rng.usize(0..5)).map(|_| rng.usize(1..7)).collect();
        let (view, tensor) = (any_view(&mut rng), View::dense(&shape));
        let mut expected: Vec<_> =
            listed(&view).into_iter().filter(|at| tensor.span().contains(at)).collect();
        let mut found: Vec<_> =
            view.regions(&shape).iter().flat_map(|region| listed(&tensor.region(region))).collect();
        expected.sort_unstable();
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
