//! Kernels that read, sample and write images.

use clinker_generator::Chance;
use clinker_generator::expression::{Kind, Number};
use opencl_sys::*;

use super::Case;
use crate::check::plan::Entry;
use crate::check::worker::{Device, Launch, Request};
use crate::opencl::image::Layout;

/// A name, the constant, and which of red, green, blue and alpha each channel holds.
type Order = (&'static str, u32, &'static [usize]);
const RGBA: Order = ("rgba", CL_RGBA, &[0, 1, 2, 3]);
const OTHER_ORDERS: [Order; 3] = [("bgra", CL_BGRA, &[2, 1, 0, 3]), ("r", CL_R, &[0]), ("rg", CL_RG, &[0, 1])];

/// A name, the constant, what is stored, and the stored value that stands for 1 if it is normalised.
type Channel = (&'static str, u32, Kind, Option<f64>);
const UNORM8: Channel = ("unorm8", CL_UNORM_INT8, Kind::Uchar, Some(255.));
const FLOAT: Channel = ("float", CL_FLOAT, Kind::Float, Some(1.));
const CHANNELS: [Channel; 12] = [
    UNORM8,
    FLOAT,
    ("half", CL_HALF_FLOAT, Kind::Half, Some(1.)),
    ("unorm16", CL_UNORM_INT16, Kind::Ushort, Some(65535.)),
    ("snorm8", CL_SNORM_INT8, Kind::Char, Some(127.)),
    ("snorm16", CL_SNORM_INT16, Kind::Short, Some(32767.)),
    ("uint8", CL_UNSIGNED_INT8, Kind::Uchar, None),
    ("uint16", CL_UNSIGNED_INT16, Kind::Ushort, None),
    ("uint32", CL_UNSIGNED_INT32, Kind::Uint, None),
    ("int8", CL_SIGNED_INT8, Kind::Char, None),
    ("int16", CL_SIGNED_INT16, Kind::Short, None),
    ("int32", CL_SIGNED_INT32, Kind::Int, None),
];

/// The type's name, the constant, a size, and the coordinates of the work-item `i`.
type Shape = (&'static str, u32, [usize; 3], &'static str);
/// Its sides are powers of two, so that normalised coordinates are exact.
const FLAT: Shape = ("image2d", CL_MEM_OBJECT_IMAGE2D, [16, 8, 1], "(int2)(i % 16, i / 16)");
const SOLID: &str = "(int4)(i % 5, i / 5 % 4, i / 20, 0)";
const OTHER_SHAPES: [Shape; 3] = [
    ("image1d", CL_MEM_OBJECT_IMAGE1D, [37, 1, 1], "i"),
    ("image3d", CL_MEM_OBJECT_IMAGE3D, [5, 4, 3], SOLID),
    ("image2d_array", CL_MEM_OBJECT_IMAGE2D_ARRAY, [5, 4, 3], SOLID),
];

/// Its name, and the texel that an index stands for along a side of some size. None is the border.
type Addressing = (&'static str, fn(i64, i64) -> Option<i64>);
const ADDRESSINGS: [Addressing; 4] = [
    ("CLAMP_TO_EDGE", |at, size| Some(at.clamp(0, size - 1))),
    ("CLAMP", |at, size| (0..size).contains(&at).then_some(at)),
    ("REPEAT", |at, size| Some(at.rem_euclid(size))),
    ("MIRRORED_REPEAT", |at, size| Some(at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size)))),
];
const SAMPLES: usize = 256;

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
    Sample { addressing: Addressing, is_linear: bool },
}

#[derive(Clone, Copy)]
pub struct Picture {
    shape: Shape,
    order: Order,
    channel: Channel,
    access: Access,
}

pub const BLENDED_BYTES: Picture = Picture {
    shape: FLAT,
    order: RGBA,
    channel: UNORM8,
    access: Access::Sample { addressing: ADDRESSINGS[0], is_linear: true },
};

pub fn entries(device: &Device) -> Vec<Entry> {
    let mut layouts: Vec<_> = OTHER_SHAPES.map(|shape| (shape, RGBA, UNORM8)).into();
    layouts.extend(CHANNELS.map(|channel| (FLAT, RGBA, channel)));
    layouts.extend(OTHER_ORDERS.iter().flat_map(|&order| [UNORM8, FLOAT].map(|channel| (FLAT, order, channel))));
    let mut pictures = Vec::new();
    for (addressing, channel) in ADDRESSINGS.iter().flat_map(|&mode| [(mode, UNORM8), (mode, FLOAT)]) {
        let sampled =
            |is_linear| Picture { channel, access: Access::Sample { addressing, is_linear }, ..BLENDED_BYTES };
        pictures.extend([true, false].map(sampled));
    }
    for (shape, order, channel) in layouts {
        pictures.extend([Access::Read, Access::Write].map(|access| Picture { shape, order, channel, access }));
    }
    pictures.retain(|picture| picture.fits(device));
    pictures.into_iter().map(|picture| Entry::new(picture.name(), move |_| Ok(picture))).collect()
}

impl Picture {
    pub fn fits(&self, device: &Device) -> bool {
        let writes_3d = matches!((self.access, self.shape.1), (Access::Write, CL_MEM_OBJECT_IMAGE3D));
        device.image_formats.contains(&self.layout().format) && (!writes_3d || device.has("cl_khr_3d_image_writes"))
    }

    fn name(&self) -> String {
        let access = match self.access {
            Access::Read => "read".into(),
            Access::Write => "write".into(),
            Access::Sample { addressing, .. } => format!("{}-{}", self.filter(), addressing.0).to_lowercase(),
        };
        format!("images/{}/{}-{}/{access}", self.shape.0, self.order.0, self.channel.0)
    }

    fn filter(&self) -> &'static str {
        if matches!(self.access, Access::Sample { is_linear: true, .. }) { "LINEAR" } else { "NEAREST" }
    }

    fn layout(&self) -> Layout {
        let texel_bytes = self.order.2.len() * self.channel.2.bits() as usize / 8;
        Layout { shape: self.shape.1, format: [self.order.1, self.channel.1], texel_bytes, size: self.shape.2 }
    }

    /// What a kernel reads and writes, and the ending of the functions that do so.
    fn colour_type(&self) -> (Kind, &'static str) {
        match self.channel {
            (.., Some(_)) => (Kind::Float, "f"),
            (_, _, Kind::Char | Kind::Short | Kind::Int, _) => (Kind::Int, "i"),
            _ => (Kind::Uint, "ui"),
        }
    }

    /// Each channel of each texel, as it is stored.
    fn stored(&self) -> Vec<Number> {
        let (chance, (_, _, kind, unit)) = (Chance::new(3), self.channel);
        let value = |_| match kind.is_real() {
            true => Number::Real(chance.bits(10) as f64 / 512. - 1.),
            // The least signed value is a second way to say -1.
            false => {
                Number::Integer(kind.decode(chance.bits(64)).whole().max(unit.map_or(i128::MIN, |one| -one as i128)))
            }
        };
        (0..self.shape.2.iter().product::<usize>() * self.order.2.len()).map(value).collect()
    }

    fn bytes(&self) -> Vec<u8> {
        let kind = self.channel.2;
        let bytes = |value| kind.encode(value).to_le_bytes().into_iter().take(kind.bits() as usize / 8);
        self.stored().into_iter().flat_map(bytes).collect()
    }

    fn colours(&self) -> Vec<[f64; 4]> {
        let colour = |texel: &[Number]| {
            let mut colour = [0., 0., 0., 1.];
            for (&place, value) in self.order.2.iter().zip(texel) {
                colour[place] = value.real() / self.channel.3.unwrap_or(1.);
            }
            colour
        };
        self.stored().chunks(self.order.2.len()).map(colour).collect()
    }

    /// In texels, from one side before the image to one after it. None is on a border between two texels.
    fn places(&self) -> Vec<[f64; 2]> {
        let chance = Chance::new(5);
        let place = |side: usize| (chance.below(12 * side) as f64 + 0.5) / 4. - side as f64;
        (0..SAMPLES).map(|_| [place(self.shape.2[0]), place(self.shape.2[1])]).collect()
    }

    fn samples(&self, (_, address): Addressing, is_linear: bool) -> Vec<[f64; 4]> {
        let (colours, [width, height, _]) = (self.colours(), self.shape.2.map(|side| side as i64));
        let texel = |x, y| {
            address(x, width).zip(address(y, height)).map_or([0.; 4], |(x, y)| colours[(y * width + x) as usize])
        };
        let taps = |at: f64| {
            let first = if is_linear { at - 0.5 } else { at.floor() };
            let weight = first - first.floor();
            [(first.floor() as i64, 1. - weight), (first.floor() as i64 + 1, weight)]
        };
        let sample = |[x, y]: [f64; 2]| {
            let corners = taps(x).map(|(x, across)| taps(y).map(|(y, down)| (texel(x, y), across * down)));
            [0, 1, 2, 3].map(|at| corners.iter().flatten().map(|(colour, weight)| colour[at] * weight).sum())
        };
        self.places().into_iter().map(sample).collect()
    }
}

impl Case for Picture {
    fn request(&self) -> Request {
        let ((kind, ending), (shape, _, size, at), layout) = (self.colour_type(), self.shape, self.layout());
        let word = |kind: Kind, x: f64| {
            kind.encode(if kind.is_real() { Number::Real(x) } else { Number::Integer(x as i128) }) as u32
        };
        let texels = size.iter().product();
        let (items, input, statement) = match self.access {
            Access::Read => (texels, vec![0], format!("out[i] = read_image{ending}(image, {at});")),
            Access::Write => {
                let colours = self.colours().into_iter().flatten().map(|x| word(kind, x)).collect();
                (texels, colours, format!("write_image{ending}(image, {at}, in[i]);"))
            }
            Access::Sample { addressing: (mode, _), .. } => {
                let normalised = |place: [f64; 2]| [0, 1].map(|axis| word(kind, place[axis] / size[axis] as f64));
                let statement = format!(
                    "const sampler_t sampler = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_{mode} | CLK_FILTER_{};\n    \
                     out[i] = read_imagef(image, sampler, ((global const float2 *)in)[i]);",
                    self.filter()
                );
                (SAMPLES, self.places().into_iter().flat_map(normalised).collect(), statement)
            }
        };
        let (qualifier, output_words, bytes) = match self.access {
            Access::Write => ("write_only", layout.bytes() / 4, Vec::new()),
            _ => ("read_only", 4 * items, self.bytes()),
        };
        let source = format!(
            "kernel void test(global {kind}4 *out, global const {kind}4 *in, {qualifier} {shape}_t image) {{\n    \
             int i = get_global_id(0);\n    {statement}\n}}"
        );
        let (options, image) = ("-cl-std=CL3.0".into(), Some((layout, bytes)));
        Request::Launch(Launch { source, options, items, group: None, input, output_words, image })
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        let (expected, tolerance) = match self.access {
            Access::Write => {
                let (actual, expected): (&[u8], _) = (bytemuck::cast_slice(output), self.bytes());
                let at = (0..expected.len()).find(|&at| actual[at] != expected[at])?;
                return Some(format!("byte {at} of the image is {}, not {}", actual[at], expected[at]));
            }
            // The specification gives blending no bound. This one is a little over a step of a normalised byte.
            Access::Sample { addressing, is_linear: true } => (self.samples(addressing, true), 0.005),
            Access::Sample { addressing, .. } => (self.samples(addressing, false), 1e-6),
            Access::Read => (self.colours(), 1e-6),
        };
        expected.into_iter().flatten().zip(output).enumerate().find_map(|(at, (expected, &word))| {
            let actual = self.colour_type().0.decode(word.into()).real();
            let is_right = (actual - expected).abs() <= tolerance;
            (!is_right).then(|| format!("out[{}].s{} is {actual}, not {expected}", at / 4, at % 4))
        })
    }
}
