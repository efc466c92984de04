// Makes submitted work look complete at once. A shim sets no event, and leaves a timeline's value uninitialised.

static PFN_vkQueueSubmit next_submit;
static pthread_mutex_t timelines_lock = PTHREAD_MUTEX_INITIALIZER;
static struct timeline {
    VkSemaphore semaphore;
    uint64_t value;
} timelines[MOST];

// A semaphore that has no entry gets a free one. The caller holds the lock.
static struct timeline *find_timeline(VkSemaphore semaphore) {
    struct timeline *unused = NULL;
    for (struct timeline *entry = timelines; entry < timelines + MOST; entry++) {
        if (entry->semaphore == semaphore) return entry;
        if (!entry->semaphore) unused = entry;
    }
    if (!unused) abort();
    *unused = (struct timeline){semaphore, 0};
    return unused;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
    VkResult result = next_submit(queue, count, infos, fence);
    pthread_mutex_lock(&timelines_lock);
    for (const VkSubmitInfo *info = infos; info < infos + count; info++) {
        const VkTimelineSemaphoreSubmitInfo *values = info->pNext;
        while (values && values->sType != VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO) values = values->pNext;
        for (uint32_t at = 0; values && at < values->signalSemaphoreValueCount; at++)
            find_timeline(info->pSignalSemaphores[at])->value = values->pSignalSemaphoreValues[at];
    }
    pthread_mutex_unlock(&timelines_lock);
    return result;
}

static VkResult read_timeline(VkDevice device, VkSemaphore semaphore, uint64_t *value) {
    pthread_mutex_lock(&timelines_lock);
    *value = find_timeline(semaphore)->value;
    pthread_mutex_unlock(&timelines_lock);
    return VK_SUCCESS;
}

static VkResult wait_for_timelines(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    uint32_t reached = 0;
    for (uint32_t at = 0; at < info->semaphoreCount; at++) {
        uint64_t value;
        read_timeline(device, info->pSemaphores[at], &value);
        reached += value >= info->pValues[at];
    }
    return reached >= (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT ? 1 : info->semaphoreCount) ? VK_SUCCESS : VK_TIMEOUT;
}

static void destroy_semaphore(VkDevice device, VkSemaphore semaphore, const VkAllocationCallbacks *allocator) {
    pthread_mutex_lock(&timelines_lock);
    find_timeline(semaphore)->semaphore = VK_NULL_HANDLE;
    pthread_mutex_unlock(&timelines_lock);
    OF_DEVICE(vkDestroySemaphore)(device, semaphore, allocator);
}

static VkResult read_event(VkDevice device, VkEvent event) {
    return VK_EVENT_SET;
}
