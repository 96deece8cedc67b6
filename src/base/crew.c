#include "base/crew.h"

#include "base/thread.h"

static void on_job_returned(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->loop->jobs--;
    job->finish(job);
}

static struct job *take_job(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->idle_threads++;
    while (list_empty(&crew->jobs))
        pthread_cond_wait(&crew->has_work, &crew->lock);
    crew->idle_threads--;
    crew->waiting_jobs--;
    struct list *link = list_shift(&crew->jobs);
    pthread_mutex_unlock(&crew->lock);
    return CONTAINER_OF(link, struct job, task.link);
}

static void *work_forever(void *crew)
{
    for (;;) {
        struct job *job = take_job(crew);
        job->work(job);
        loop_post(job->loop, &job->task);
    }
    return NULL;
}

void crew_run(struct crew *crew, struct loop *loop, struct job *job)
{
    job->loop = loop;
    job->task.run = on_job_returned;
    loop->jobs++;

    pthread_mutex_lock(&crew->lock);
    list_append(&crew->jobs, &job->task.link);
    if (++crew->waiting_jobs > crew->idle_threads && crew->threads < crew->max_threads) {
        crew->threads++;
        pthread_detach(thread_start(crew->name, work_forever, crew));
    }
    pthread_cond_signal(&crew->has_work);
    pthread_mutex_unlock(&crew->lock);
}
