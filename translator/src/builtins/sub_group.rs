//! The sub-group functions, from five operations of the device.

use super::integer::{highest_bit_of, low_mask, lowest_bit_of};
use super::work_item::volume;
use super::{Call, Context, Expansion};
use crate::abi::NARROW_SUB_GROUPS;
use crate::error::{Result, unsupported};
use crate::ir::{Builder, Combine, Expr, Input, Op, Scan, Ty, WorkItem};

/// The kernel's sub-groups. Those that are narrower than the device's are equal parts of them.
#[derive(Clone, Copy)]
pub struct SubGroups<'b> {
    b: &'b Builder,
    /// A constant once the kernel is known, so each choice by it folds away.
    pub width: Expr<'b>,
    pub device_width: u32,
    int64: bool,
}

impl<'b> SubGroups<'b> {
    pub fn of(cx: Context<'b>, call: &Call) -> Result<Self> {
        let whole = Self::of_device(cx, call)?;
        Ok(Self { width: cx.b.emit(Op::WorkItem(WorkItem::SubGroupWidth, 0), Ty::I64, &[]).to(Ty::I32), ..whole })
    }

    /// Whatever the kernel's are.
    pub fn of_device(cx: Context<'b>, call: &Call) -> Result<Self> {
        let Some(width) = cx.target.features.sub_group_size else { unsupported!("`{}` on this device", call.name) };
        Ok(Self { b: cx.b, width: cx.b.u32(width), device_width: width, int64: cx.target.features.int64 })
    }

    fn are_whole(self) -> Expr<'b> {
        self.width.eq(self.device_width)
    }

    fn input(self, input: Input) -> Expr<'b> {
        self.b.emit(Op::Input(input, 0), Ty::I32, &[])
    }

    /// The device's lane of our first.
    fn base(self) -> Expr<'b> {
        self.are_whole().select(self.b.u32(0), self.input(Input::SubGroupLocalId) & -self.width)
    }

    pub fn id(self) -> Expr<'b> {
        let whole = self.input(Input::SubGroupId);
        self.are_whole().select(whole, (whole * self.device_width + self.base()).binary(Op::UDiv, self.width))
    }

    pub fn lane(self) -> Expr<'b> {
        self.input(Input::SubGroupLocalId) - self.base()
    }

    pub fn count(self, size: WorkItem) -> Expr<'b> {
        (volume(self.b, size).to(Ty::I32) + (self.width - 1)).binary(Op::UDiv, self.width)
    }

    /// The last sub-group of a work-group may be short.
    pub fn size(self) -> Expr<'b> {
        (volume(self.b, WorkItem::LocalSize).to(Ty::I32) - self.id() * self.width).min(self.width, false)
    }

    /// Whether the device itself reduces values like `x`.
    pub fn reduces(self, x: Expr) -> bool {
        self.int64 || x.ty() != Ty::I64
    }

    /// `x` as the lane `source` has it, counting round the sub-group.
    pub fn shuffle(self, x: Expr<'b>, source: Expr<'b>) -> Expr<'b> {
        let source = self.base() | source & (self.width - 1);
        moved(x, |word| word.binary(Op::Shuffle, source))
    }

    /// `x` as the first active lane has it.
    pub fn first(self, x: Expr<'b>) -> Expr<'b> {
        self.are_whole().select(moved(x, |word| word.unary(Op::BroadcastFirst)), self.shuffle(x, self.first_active()))
    }

    fn first_active(self) -> Expr<'b> {
        lowest_bit_of(&self.ballot(self.b.constant(Ty::Bool, 1))[..1])
    }

    /// A part has at most 32 lanes.
    fn ballot(self, predicate: Expr<'b>) -> Vec<Expr<'b>> {
        let (all, zero) = (predicate.cast(Op::Ballot, Ty::Tuple), self.b.u32(0));
        let word = |index: u32| if index * 32 < self.device_width { all.extract(index, Ty::I32) } else { zero };
        let words = [0, 1, 2, 3].map(word);
        let part = (self.base() >> 5).pick(&words) >> (self.base() & 31) & low_mask(self.width);
        words
            .into_iter()
            .zip([part, zero, zero, zero])
            .map(|(whole, part)| self.are_whole().select(whole, part))
            .collect()
    }

    fn any(self, predicate: Expr<'b>) -> Expr<'b> {
        self.ballot(predicate).into_iter().fold(self.b.u32(0), |all, word| all | word).ne(0)
    }

    /// The four words of a mask whose bits from `start` up to `end` are set.
    fn mask(self, start: Expr<'b>, end: Expr<'b>) -> Vec<Expr<'b>> {
        let below = |bound: Expr<'b>, word: u32| low_mask((bound - word * 32).max(0, true));
        (0..4)
            .map(
                |word| {
                    if word * 32 < self.device_width { below(end, word) & !below(start, word) } else { self.b.u32(0) }
                },
            )
            .collect()
    }

    /// The bits of `ballot` below `end`.
    fn masked(self, ballot: &[Expr<'b>], end: Expr<'b>) -> Vec<Expr<'b>> {
        ballot.iter().zip(self.mask(self.b.u32(0), end)).map(|(&word, mask)| word & mask).collect()
    }

    fn count_bits(self, ballot: &[Expr<'b>], end: Expr<'b>) -> Expr<'b> {
        self.masked(ballot, end).into_iter().fold(self.b.u32(0), |sum, word| sum + word.unary(Op::PopCount))
    }
}

/// Applies a movement between work-items to the words of `x`, since Vulkan's narrow and wide forms are optional.
fn moved<'b>(x: Expr<'b>, movement: impl Fn(Expr<'b>) -> Expr<'b>) -> Expr<'b> {
    match x.ty() {
        Ty::Bool => movement(x.to(Ty::I32)).ne(0),
        ty if ty.bytes() == 8 => movement(x.slice(0, Ty::I32)).concat(movement(x.slice(4, Ty::I32))).bitcast(ty),
        ty => movement(x.bits().to(Ty::I32)).slice(0, ty),
    }
}

fn bit<'b>(ballot: &[Expr<'b>], index: Expr<'b>) -> Expr<'b> {
    ((index >> 5).pick(ballot) >> (index & 31) & 1).ne(0)
}

/// A reduction or scan, as a function's name spells it.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub scan: Scan,
    combine: Combine,
    signed: bool,
    logical: bool,
}

impl Reduction {
    pub fn parse(name: &str, call: &Call) -> Option<Self> {
        let forms =
            [("reduce_", Scan::Reduce), ("scan_inclusive_", Scan::Inclusive), ("scan_exclusive_", Scan::Exclusive)];
        let (name, scan) = forms.into_iter().find_map(|(prefix, scan)| Some((name.strip_prefix(prefix)?, scan)))?;
        let signed = call.signed() || call.operand_type().is_float();
        let combine = match name.trim_start_matches("logical_") {
            "min" if !signed => Combine::UnsignedMin,
            "max" if !signed => Combine::UnsignedMax,
            other => other.parse().ok()?,
        };
        Some(Self { scan, combine, signed, logical: name.starts_with("logical_") })
    }

    /// `x` in a type that the device reduces.
    pub fn widen(self, x: Expr) -> Expr {
        match x.ty() {
            _ if self.logical => x.ne(0).to(Ty::I32),
            Ty::I8 | Ty::I16 => x.resize(Ty::I32, self.signed),
            _ => x,
        }
    }

    /// Undoes [`Self::widen`]. An exclusive scan starts from the identity of the wider type.
    pub fn narrow(self, x: Expr, ty: Ty) -> Expr {
        match (ty, self.combine) {
            _ if self.logical => (x & 1).ne(0).to(ty),
            (Ty::I8 | Ty::I16, Combine::Min) => x.min(ty.mask() >> 1, true).to(ty),
            (Ty::I8 | Ty::I16, Combine::Max) => x.max(ty.sign_extend(ty.sign_bit()), true).to(ty),
            _ => x.to(ty),
        }
    }

    pub fn over_sub_group(self, x: Expr, scan: Scan, cluster: u8) -> Expr {
        x.unary(Op::Reduce(self.combine, scan, cluster))
    }

    /// Over the kernel's sub-groups, or over clusters of them unless `cluster` is 0.
    fn over<'b>(self, groups: SubGroups<'b>, x: Expr<'b>, cluster: u8) -> Expr<'b> {
        if !groups.reduces(x) {
            return self.lane_by_lane(groups, x, cluster);
        }
        // Vulkan has clusters for reductions, and not for scans.
        let in_parts = || match self.scan {
            Scan::Reduce => {
                NARROW_SUB_GROUPS.into_iter().filter(|&part| part < groups.device_width).fold(x, |other, part| {
                    let size = if cluster == 0 { part as u8 } else { cluster.min(part as u8) };
                    groups.width.eq(part).select(self.over_sub_group(x, Scan::Reduce, size), other)
                })
            }
            _ => self.lane_by_lane(groups, x, cluster),
        };
        x.b.choose(groups.are_whole(), || vec![self.over_sub_group(x, self.scan, cluster)], || vec![in_parts()])[0]
    }

    /// The same, from one lane after the other.
    fn lane_by_lane<'b>(self, groups: SubGroups<'b>, x: Expr<'b>, cluster: u8) -> Expr<'b> {
        let (lane, active) = (groups.lane(), groups.ballot(x.b.constant(Ty::Bool, 1)));
        let [_, total] = x.b.repeat([lane.lit(0), self.identity(x)], |[source, total]| {
            let counts = match self.scan {
                Scan::Reduce => {
                    (source ^ lane).ult(if cluster == 0 { groups.width } else { lane.lit(u32::from(cluster)) })
                }
                Scan::Inclusive => !lane.ult(source),
                Scan::Exclusive => source.ult(lane),
            };
            let joined = self.join(total, groups.shuffle(x, source));
            ((source + 1).ult(groups.width), [source + 1, (counts & bit(&active, source)).select(joined, total)])
        });
        total
    }

    pub fn join<'b>(self, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
        match self.combine {
            Combine::Add => x + y,
            Combine::Mul => x * y,
            Combine::Min if x.ty().is_float() => x.binary(Op::FMin, y),
            Combine::Max if x.ty().is_float() => x.binary(Op::FMax, y),
            Combine::Min | Combine::UnsignedMin => x.min(y, self.signed),
            Combine::Max | Combine::UnsignedMax => x.max(y, self.signed),
            Combine::And => x & y,
            Combine::Or => x | y,
            Combine::Xor => x ^ y,
        }
    }

    /// The value of the type of `x` that changes nothing when joined.
    pub fn identity(self, x: Expr) -> Expr {
        let ty = x.ty();
        match (self.combine, ty.is_float()) {
            (Combine::Mul, true) => x.lit(1.0),
            (Combine::Min, true) => x.lit(f64::INFINITY),
            (Combine::Max, true) => x.lit(f64::NEG_INFINITY),
            (Combine::Mul, false) => x.lit(1),
            (Combine::Min, false) => x.lit(ty.mask() >> 1),
            (Combine::Max, false) => x.lit(ty.sign_bit()),
            (Combine::UnsignedMin | Combine::And, _) => x.lit(-1),
            _ => x.lit(0),
        }
    }
}

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if let Some(name) = call.name.strip_prefix("get_").filter(|name| name.contains("sub_group")) {
        return Ok(query(SubGroups::of(cx, call)?, name));
    }
    let Some(name) = call.name.trim_start_matches("intel_").strip_prefix("sub_group_") else { return Ok(None) };
    let name = name.trim_start_matches("non_uniform_").trim_start_matches("clustered_");
    let groups = SubGroups::of(cx, call)?;
    if let Some(reduction) = Reduction::parse(name, call) {
        let cluster = match call.args.get(1).map(|size| size.lane(0).constant()) {
            Some(Some(size)) if size.is_power_of_two() && size < groups.device_width.into() => size as u8,
            Some(None) => unsupported!("a cluster size that is not a constant, in `{}`", call.name),
            _ => 0,
        };
        let reduce = |&x: &Expr<'b>| reduction.narrow(reduction.over(groups, reduction.widen(x), cluster), call.ty);
        return Ok(Some(call.arg(0)?.lanes.iter().map(reduce).collect()));
    }
    let (lane, operand) = (groups.lane(), || call.scalar(1).map(|operand| operand.to(Ty::I32)));
    let source = match name {
        "broadcast" | "shuffle" => operand()?,
        "shuffle_xor" => lane ^ operand()?,
        "shuffle_up" => lane - operand()?,
        "shuffle_down" => lane + operand()?,
        "rotate" => {
            let within = call.args.get(2).map_or(groups.width, |cluster| cluster.lane(0).to(Ty::I32)) - 1;
            lane & !within | (lane + operand()?) & within
        }
        "broadcast_first" => return Ok(Some(call.arg(0)?.lanes.iter().map(|&x| groups.first(x)).collect())),
        "ballot" => return Ok(Some(groups.ballot(call.scalar(0)?.ne(0)))),
        _ => return Ok(vote(groups, name, call)?.map(|result| vec![result.to(call.ty)])),
    };
    Ok(Some(call.arg(0)?.lanes.iter().map(|&x| groups.shuffle(x, source)).collect()))
}

fn query<'b>(groups: SubGroups<'b>, name: &str) -> Option<Vec<Expr<'b>>> {
    let lane = groups.lane();
    Some(match name {
        "sub_group_size" => vec![groups.size()],
        "max_sub_group_size" => vec![groups.width],
        "num_sub_groups" => vec![groups.count(WorkItem::LocalSize)],
        "enqueued_num_sub_groups" => vec![groups.count(WorkItem::EnqueuedLocalSize)],
        "sub_group_id" => vec![groups.id()],
        "sub_group_local_id" => vec![lane],
        "sub_group_eq_mask" => groups.mask(lane, lane + 1),
        "sub_group_ge_mask" => groups.mask(lane, groups.size()),
        "sub_group_gt_mask" => groups.mask(lane + 1, groups.size()),
        "sub_group_le_mask" => groups.mask(lane.lit(0), lane + 1),
        "sub_group_lt_mask" => groups.mask(lane.lit(0), lane),
        _ => return None,
    })
}

/// The functions that give a truth or a count.
fn vote<'b>(groups: SubGroups<'b>, name: &str, call: &Call<'_, 'b>) -> Result<Option<Expr<'b>>> {
    if name == "elect" {
        let in_part = groups.lane().eq(groups.first_active());
        return Ok(Some(groups.are_whole().select(groups.b.emit(Op::Elect, Ty::Bool, &[]), in_part)));
    }
    let (lanes, width) = (&call.arg(0)?.lanes, groups.width);
    Ok(Some(match name {
        "any" => groups.any(lanes[0].ne(0)),
        "all" => !groups.any(lanes[0].eq(0)),
        "all_equal" => {
            !groups.any(lanes.iter().fold(groups.b.constant(Ty::Bool, 0), |any, &x| any | x.ne(groups.first(x))))
        }
        "inverse_ballot" => bit(lanes, groups.lane()),
        "ballot_bit_extract" => bit(lanes, call.scalar(1)?.to(Ty::I32)),
        "ballot_bit_count" => groups.count_bits(lanes, width),
        "ballot_inclusive_scan" => groups.count_bits(lanes, groups.lane() + 1),
        "ballot_exclusive_scan" => groups.count_bits(lanes, groups.lane()),
        "ballot_find_lsb" => lowest_bit_of(&groups.masked(lanes, width)),
        "ballot_find_msb" => highest_bit_of(&groups.masked(lanes, width)),
        _ => return Ok(None),
    }))
}
