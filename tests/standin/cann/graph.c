/* The runtime's graphs. A graph has one stream, whose handle is the graph's own. */
#include "cann.h"

API aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
    if (mode != ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL)
        return ACL(standin_fail(STANDIN_MISUSE, "the capture mode is not thread-local"));
    cann_own()->capture_is_new = true;
    return ACL(standin_capture_begin((standin_stream *)stream));
}

API aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *graph) {
    return ACL(standin_capture_end((standin_stream *)stream, (standin_graph **)graph));
}

API aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
    return ACL(standin_graph_launch((standin_graph *)graph, (standin_stream *)stream));
}

API aclError aclmdlRIDestroy(aclmdlRI graph) { return ACL(standin_graph_free((standin_graph *)graph)); }

#ifndef OLD_LAYOUT
API aclError aclmdlRIGetStreams(aclmdlRI graph, aclrtStream *streams, uint32_t *count) {
    if (streams && *count) *streams = graph;
    *count = 1;
    return ACL(standin_handle_check("graph", graph));
}

API aclError aclmdlRIGetTasksByStream(aclrtStream stream, aclmdlRITask *tasks, uint32_t *count) {
    size_t nodes = 0;
    standin_status status = standin_graph_nodes((standin_graph *)stream, &nodes);
    *count = nodes;
    return ACL(status);
}
#endif
