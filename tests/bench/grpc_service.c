#include "grpc_service.h"

#include "base/memory.h"
#include "message.h"

static ssize_t read_answer(nghttp2_session *session, int32_t id, uint8_t *frame, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *)
{
    static const nghttp2_nv ok = {(uint8_t *)"grpc-status", (uint8_t *)"0", 11, 1, 0};
    ssize_t size = h2_take(source->ptr, frame, room, flags);
    if (*flags & NGHTTP2_DATA_FLAG_EOF) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, &ok, 1);
    }
    return size;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct grpc_service *service = context;
    if (frame->hd.type != NGHTTP2_DATA || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    service->calls++;
    struct slice *unsent = memory_alloc(sizeof *unsent);
    *unsent = service->answer.body;
    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, unsent);
    return nghttp2_submit_response(session, frame->hd.stream_id, service->answer.fields,
                                   service->answer.field_count,
                                   &(nghttp2_data_provider){{.ptr = unsent}, read_answer});
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t, void *)
{
    free(nghttp2_session_get_stream_user_data(session, id));
    return 0;
}

nghttp2_session *grpc_service_accept(struct grpc_service *service)
{
    nghttp2_session_callbacks *callbacks;
    require(nghttp2_session_callbacks_new(&callbacks) == 0, "nghttp2");
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session *session;
    require(nghttp2_session_server_new(&session, callbacks, service) == 0, "nghttp2");
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(
        session, 0, &(nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 100}, 1);
    return session;
}
