//! Checks of a packing that share nothing with the packer.

use std::ops::Range;

use tuck_pack::{Group, Limits, Member, Packing, pack};

/// Packs, and asserts that the packing is valid.
#[track_caller]
pub(crate) fn checked(groups: &[Group], limits: Limits) -> Packing {
    let packing = pack(groups, limits);
    assert_eq!(packing.offsets.len(), groups.len());

    let mut members = Vec::new();
    for (index, (group, &offset)) in groups.iter().zip(&packing.offsets).enumerate() {
        assert_eq!(offset % group.alignment, 0);
        members.extend(placed(group, offset).map(|member| (index, member)));
    }

    // In order of their starts, each member need be compared only with those that start during it.
    members.sort_by_key(|(_, member)| member.lifetime.start);
    for (position, (group, member)) in members.iter().enumerate() {
        for (other_group, other) in &members[position + 1..] {
            if other.lifetime.start >= member.lifetime.end {
                break;
            }
            let may_coexist = group == other_group || !meet(&member.bytes, &other.bytes);
            assert!(may_coexist, "{member:?} overlaps {other:?}");
        }
    }

    let height = members.iter().map(|(_, member)| member.bytes.end).max().unwrap_or(0);
    assert_eq!(packing.height, height);
    assert!(packing.live_bytes <= packing.height);
    packing
}

/// Whether the groups fit beside what is `taken`, by trying every offset of every group.
pub(crate) fn fits_by_brute_force(groups: &[Group], capacity: usize, taken: &[Member]) -> bool {
    let Some((group, rest)) = groups.split_first() else { return true };
    let is_free = |member: Member| {
        let collides = |other: &Member| {
            meet(&member.bytes, &other.bytes) && meet(&member.lifetime, &other.lifetime)
        };
        member.bytes.end <= capacity && !taken.iter().any(collides)
    };

    let occupies_nothing = placed(group, 0).next().is_none();
    let last_offset = if occupies_nothing { 0 } else { capacity };
    for offset in (0..=last_offset).step_by(group.alignment) {
        if placed(group, offset).all(is_free) {
            let now_taken: Vec<_> = taken.iter().cloned().chain(placed(group, offset)).collect();
            if fits_by_brute_force(rest, capacity, &now_taken) {
                return true;
            }
        }
    }
    false
}

/// The members that occupy something, at their addresses.
fn placed(group: &Group, offset: usize) -> impl Iterator<Item = Member> {
    let occupies = |member: &&Member| !member.bytes.is_empty() && !member.lifetime.is_empty();
    group.members.iter().filter(occupies).map(move |member| Member {
        bytes: offset + member.bytes.start..offset + member.bytes.end,
        lifetime: member.lifetime.clone(),
    })
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
