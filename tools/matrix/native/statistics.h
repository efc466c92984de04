// Prints what the driver says of each compute pipeline, as `@statistics NAME=VALUE;NAME=VALUE...`, or
// `@uncompiled RESULT` if it fails.

static void print_statistics(VkDevice device, VkPipeline pipeline) {
    VkPipelineInfoKHR whole = {.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
    VkPipelineExecutablePropertiesKHR code = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
    uint32_t executables = 1;
    if (OF_DEVICE(vkGetPipelineExecutablePropertiesKHR)(device, &whole, &executables, &code) < 0) return;
    // Mali's driver has none for a shader that does nothing.
    if (executables == 0) return;

    VkPipelineExecutableInfoKHR first = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipeline};
    VkPipelineExecutableStatisticKHR all[64];
    uint32_t count = sizeof all / sizeof *all;
    for (uint32_t at = 0; at < count; at++)
        all[at] = (VkPipelineExecutableStatisticKHR){.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    if (OF_DEVICE(vkGetPipelineExecutableStatisticsKHR)(device, &first, &count, all) < 0) return;

    // Another thread may be in the middle of a line, so this one is written at once.
    char line[sizeof all], *end = line + sprintf(line, "\n@statistics Width=%u", code.subgroupSize);
    for (uint32_t at = 0; at < count; at++)
        if (all[at].format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR ||
            all[at].format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR)
            end += sprintf(end, ";%s=%lld", all[at].name, (long long)all[at].value.i64);
    *end++ = '\n';
    if (write(STDERR_FILENO, line, end - line) < 0) abort();
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator,
                                 VkPipeline *pipelines) {
    for (uint32_t at = 0; at < count; at++) {
        VkComputePipelineCreateInfo info = infos[at];
        info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
        VkResult result = OF_DEVICE(vkCreateComputePipelines)(device, cache, 1, &info, allocator, &pipelines[at]);
        if (result != VK_SUCCESS) return dprintf(STDERR_FILENO, "\n@uncompiled %d\n", result), result;
        print_statistics(device, pipelines[at]);
    }
    return VK_SUCCESS;
}
