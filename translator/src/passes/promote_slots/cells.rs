//! A slot cut into variables.

use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Builder, Expr, Op, Ty};

/// How a slot is accessed.
#[derive(Clone, Default)]
pub struct Use {
    scalars: BTreeSet<(u32, Ty)>,
    /// Whether it is also copied or filled, so that every byte needs a cell.
    pub whole: bool,
}

impl Use {
    pub fn add(&mut self, offset: i64, ty: Ty) {
        self.scalars.insert((offset as u32, ty));
    }

    pub fn within(&self, start: i64, length: u64) -> impl Iterator<Item = (i64, Ty)> {
        let end = start + length as i64;
        let from_start = self.scalars.range((start as u32, Ty::Void)..).map(|&(offset, ty)| (i64::from(offset), ty));
        from_start
            .take_while(move |&(offset, _)| offset < end)
            .filter(move |(offset, ty)| offset + i64::from(ty.bytes()) <= end)
    }
}

/// `range` as integers: one if it has the size of one, else aligned ones of at most a word.
pub fn pieces(Range { mut start, end }: Range<u32>) -> impl Iterator<Item = (u32, Ty)> {
    let whole = matches!(end - start, 1 | 2 | 4 | 8).then_some(end - start);
    std::iter::from_fn(move || {
        let size = whole.or_else(|| [4, 2, 1].into_iter().find(|size| start % size == 0 && start + size <= end))?;
        start += size;
        (start <= end).then_some((start - size, Ty::int(size)))
    })
}

#[derive(Clone, Copy)]
pub struct Cell {
    offset: u32,
    pub ty: Ty,
    variable: u32,
}

impl Cell {
    fn get(self, b: &Builder) -> Expr<'_> {
        b.emit(Op::Get(self.variable), self.ty, &[])
    }
}

/// In order of offset.
pub struct Cells(SmallVec<[Cell; 1]>);

impl Cells {
    /// Appends the cells' types to those of the function's variables.
    pub fn new(uses: &Use, size: u32, variables: &mut Vec<Ty>) -> Self {
        let layout = match uses.scalars.first() {
            Some(&(0, ty)) if uses.scalars.len() == 1 && ty.bytes() == size => vec![(0, ty)],
            _ => Self::cut(uses, size),
        };
        let cells = layout.into_iter().map(|(offset, ty)| {
            variables.push(ty);
            Cell { offset, ty, variable: variables.len() as u32 - 1 }
        });
        Self(cells.collect())
    }

    /// Accesses of a word or more set the boundaries. Narrower ones become bit fields of the wider ones around them.
    fn cut(uses: &Use, size: u32) -> Vec<(u32, Ty)> {
        let span = |&(offset, ty): &(u32, Ty)| offset as usize..(offset + ty.bytes()) as usize;
        let mut covered = vec![false; size as usize];
        let mut cuts = BTreeSet::from([0, size]);
        for sizes in [4..=8, 2..=2, 1..=1] {
            for bytes in uses.scalars.iter().filter(|(_, ty)| sizes.contains(&ty.bytes())).map(span) {
                if bytes.len() >= 4 || covered[bytes.clone()].contains(&false) {
                    cuts.extend([bytes.start as u32, bytes.end as u32]);
                    covered[bytes].fill(true);
                }
            }
        }
        let ranges = cuts.iter().zip(cuts.iter().skip(1)).map(|(&start, &end)| start..end);
        let mut layout = Vec::new();
        for range in ranges.filter(|range| uses.whole || covered[range.start as usize]) {
            // A driver may flush what passes through a float, so bytes that anything else touches stay integers.
            let nearby = uses.scalars.range((range.start.saturating_sub(7), Ty::Void)..(range.end, Ty::Void));
            let touching: SmallVec<[_; 2]> = nearby.filter(|access| span(access).end > range.start as usize).collect();
            match touching[..] {
                [&(offset, ty)] if range == (offset..offset + ty.bytes()) => layout.push((offset, ty)),
                _ => layout.extend(pieces(range)),
            }
        }
        layout
    }

    /// The cells that hold some of `length` bytes at `start`, each with the part of those bytes that it holds.
    pub fn overlapping(&self, start: u32, length: u32) -> impl Iterator<Item = (Cell, Range<u32>)> {
        let first = self.0.partition_point(|cell| cell.offset + cell.ty.bytes() <= start);
        let parts = self.0[first..]
            .iter()
            .map(move |&cell| (cell, cell.offset.max(start)..(cell.offset + cell.ty.bytes()).min(start + length)));
        parts.take_while(|(_, range)| !range.is_empty())
    }

    pub fn read<'b>(&self, b: &'b Builder, start: u32, ty: Ty) -> Expr<'b> {
        let mut parts: SmallVec<[Expr; 2]> = SmallVec::new();
        for (cell, range) in self.overlapping(start, ty.bytes()) {
            let whole = cell.get(b);
            if range.len() == cell.ty.bytes() as usize {
                parts.push(whole);
            } else {
                parts.extend(pieces(range).map(|(offset, ty)| whole.slice(offset - cell.offset, ty)));
            }
        }
        Expr::join(&parts, ty)
    }

    pub fn write(&self, start: u32, value: Expr) {
        for (cell, range) in self.overlapping(start, value.ty().bytes()) {
            let new = match range.len() as u32 {
                length if length < cell.ty.bytes() => {
                    pieces(range).fold(cell.get(value.b).bits(), |old, (offset, ty)| {
                        let shift = (offset - cell.offset) * 8;
                        old & !(ty.mask() << shift) | value.slice(offset - start, ty).to(old.ty()) << shift
                    })
                }
                length if length < value.ty().bytes() => value.slice(range.start - start, cell.ty),
                _ => value,
            };
            value.b.emit(Op::Set(cell.variable), Ty::Void, &[new.bitcast(cell.ty)]);
        }
    }
}
