#include "base/thread_pool.h"

#include "base/thread.h"

static void on_job_returned(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->loop->jobs--;
    job->finish(job);
}

static struct job *take_job(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->idle_threads++;
    while (list_empty(&pool->jobs))
        pthread_cond_wait(&pool->has_work, &pool->lock);
    pool->idle_threads--;
    pool->waiting_jobs--;
    struct list *link = list_shift(&pool->jobs);
    pthread_mutex_unlock(&pool->lock);
    return CONTAINER_OF(link, struct job, task.link);
}

static void *work_forever(void *pool)
{
    for (;;) {
        struct job *job = take_job(pool);
        job->work(job);
        loop_post(job->loop, &job->task);
    }
    return nullptr;
}

void thread_pool_run(struct thread_pool *pool, struct loop *loop, struct job *job)
{
    job->loop = loop;
    job->task.run = on_job_returned;
    loop->jobs++;

    pthread_mutex_lock(&pool->lock);
    list_append(&pool->jobs, &job->task.link);
    if (++pool->waiting_jobs > pool->idle_threads && pool->threads < pool->max_threads) {
        pool->threads++;
        pthread_detach(thread_start(pool->name, work_forever, pool));
    }
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
}
