//! Descriptions of resources. The two versions have different types for them, with the same fields.

use windows::Win32::Graphics::Dxgi::Common::{DXGI_FORMAT, DXGI_SAMPLE_DESC};

pub(super) const ONE_SAMPLE: DXGI_SAMPLE_DESC = DXGI_SAMPLE_DESC { Count: 1, Quality: 0 };

pub(super) struct Description {
    pub is_immutable: bool,
    /// Of the first level. A buffer's is in bytes.
    pub size: [u32; 3],
    pub format: DXGI_FORMAT,
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
}

/// The [`Description`] for Direct3D's `$it`.
macro_rules! describe {
    (Buffer, $it:ident, $immutable:ident) => {
        describe!($it.Usage == $immutable, [$it.ByteWidth, 1, 1], DXGI_FORMAT::default(), 1, 1, 1)
    };
    (Texture2D, $it:ident, $immutable:ident) => {{
        let (size, samples) = ([$it.Width, $it.Height, 1], $it.SampleDesc.Count);
        describe!($it.Usage == $immutable, size, $it.Format, $it.MipLevels, $it.ArraySize, samples)
    }};
    (Texture3D, $it:ident, $immutable:ident) => {
        describe!($it.Usage == $immutable, [$it.Width, $it.Height, $it.Depth], $it.Format, $it.MipLevels, 1, 1)
    };
    ($is_immutable:expr, $size:expr, $format:expr, $levels:expr, $layers:expr, $samples:expr) => {
        Description {
            is_immutable: $is_immutable,
            size: $size,
            format: $format,
            levels: $levels,
            layers: $layers,
            samples: $samples,
        }
    };
}

/// A `$type` for a staging resource of one subresource, with the caller's `HOST_ACCESS`.
macro_rules! staging {
    (Buffer, $type:ident, $usage:ident, $size:ident) => {
        staging!($type { ByteWidth: $size[0] }, $usage)
    };
    (Texture2D, $type:ident, $usage:ident, $size:ident, $format:ident) => {
        staging!(
            $type {
                Width: $size[0],
                Height: $size[1],
                MipLevels: 1,
                ArraySize: 1,
                Format: $format,
                SampleDesc: ONE_SAMPLE
            },
            $usage
        )
    };
    (Texture3D, $type:ident, $usage:ident, $size:ident, $format:ident) => {
        staging!($type { Width: $size[0], Height: $size[1], Depth: $size[2], MipLevels: 1, Format: $format }, $usage)
    };
    ($type:ident { $($field:ident: $value:expr),* }, $usage:ident) => {
        $type { $($field: $value,)* Usage: $usage, CPUAccessFlags: HOST_ACCESS, ..Default::default() }
    };
}
