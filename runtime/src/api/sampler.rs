//! Samplers.

use super::prelude::*;
use crate::object::{Mipmapping, Sampler};

entry_points!(
    fn clCreateSampler(
        context: cl_context,
        normalised: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Created {
        let modes = [(normalised != CL_FALSE).into(), addressing.into(), filter.into()];
        Sampler::new(trusted!(handle::owned(context))?, modes, Mipmapping::DEFAULT, Vec::new()).map(handle::publish)
    }

    fn clCreateSamplerWithProperties(context: cl_context, list: *const cl_sampler_properties) -> Created {
        let context = trusted!(handle::owned(context))?;
        let defaults = [
            (CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE),
            (CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
            (CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
        ];
        let of_levels = [CL_SAMPLER_MIP_FILTER_MODE, CL_SAMPLER_LOD_MIN, CL_SAMPLER_LOD_MAX].map(u64::from);
        let list = trusted!(lists::properties(
            list,
            &[defaults.map(|row| row.0.into()), of_levels].concat(),
            CL_INVALID_VALUE
        ))?;
        let modes = defaults.map(|(name, default)| lists::property(&list, name.into()).unwrap_or(default.into()));
        let ([filter, bounds @ ..], usual) = (of_levels.map(|name| lists::property(&list, name)), Mipmapping::DEFAULT);
        let mipmapping = Mipmapping {
            filter: filter.map_or(usual.filter, |mode| mode.try_into().unwrap_or(0)),
            // A property holds the bits of its `cl_float`.
            bounds: [0, 1].map(|end| bounds[end].map_or(usual.bounds[end], |bits| f32::from_bits(bits as u32))),
        };
        Sampler::new(context, modes, mipmapping, list).map(handle::publish)
    }

    fn clRetainSampler(sampler: cl_sampler) -> Status {
        trusted!(handle::retain::<Sampler>(sampler))
    }

    fn clReleaseSampler(sampler: cl_sampler) -> Status {
        trusted!(handle::release::<Sampler>(sampler, |_| ()))
    }

    fn clGetSamplerInfo(
        sampler: cl_sampler,
        name: cl_sampler_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let sampler = trusted!(handle::borrow::<Sampler>(sampler))?;
        let answer = match name {
            CL_SAMPLER_REFERENCE_COUNT => info::uint(sampler.header.reference_count()),
            CL_SAMPLER_CONTEXT => info::object(Some(&*sampler.context)),
            CL_SAMPLER_NORMALIZED_COORDS => info::boolean(sampler.normalised),
            CL_SAMPLER_ADDRESSING_MODE => info::uint(sampler.addressing),
            CL_SAMPLER_FILTER_MODE => info::uint(sampler.filter),
            CL_SAMPLER_MIP_FILTER_MODE => info::uint(sampler.mipmapping.filter),
            CL_SAMPLER_LOD_MIN => info::uint(sampler.mipmapping.bounds[0].to_bits()),
            CL_SAMPLER_LOD_MAX => info::uint(sampler.mipmapping.bounds[1].to_bits()),
            CL_SAMPLER_PROPERTIES => info::array(&sampler.properties),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }
);
