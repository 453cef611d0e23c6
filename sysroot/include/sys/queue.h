/* The BSD lists and queues, as queue(3) describes them. Members have the traditional names, since
 * code uses those too. */
#pragma once
#pragma clang system_header

#include <stddef.h>

#define __QUEUE_WALK(item, first, next) for ((item) = (first); (item) != NULL; (item) = (next))
#define __QUEUE_DO(...)                                                                            \
  do {                                                                                             \
    __VA_ARGS__;                                                                                   \
  } while (0)

/* A link is the pointer that leads to an item: a head's first, or another item's next. */
#define __QUEUE_PUSH(link, item, next) ((item)->next = (link), (link) = (item))
/* Runs `then` with `__link` at the link that leads to `item`. */
#define __QUEUE_FIND(first, item, type, next, then)                                                \
  __QUEUE_DO(struct type **__link = &(first); while (*__link != (item)) __link = &(*__link)->next; \
             then)

/* Singly linked lists. */
#define SLIST_HEAD(name, type)                                                                     \
  struct name {                                                                                    \
    struct type *slh_first;                                                                        \
  }
#define SLIST_HEAD_INITIALIZER(head) {NULL}
#define SLIST_ENTRY(type)                                                                          \
  struct {                                                                                         \
    struct type *sle_next;                                                                         \
  }
#define SLIST_FIRST(head) ((head)->slh_first)
#define SLIST_NEXT(item, field) ((item)->field.sle_next)
#define SLIST_EMPTY(head) (SLIST_FIRST(head) == NULL)
#define SLIST_FOREACH(item, head, field)                                                           \
  __QUEUE_WALK(item, SLIST_FIRST(head), SLIST_NEXT(item, field))
#define SLIST_INIT(head) __QUEUE_DO(SLIST_FIRST(head) = NULL)
#define SLIST_INSERT_HEAD(head, item, field)                                                       \
  __QUEUE_DO(__QUEUE_PUSH(SLIST_FIRST(head), item, field.sle_next))
#define SLIST_INSERT_AFTER(old, item, field)                                                       \
  __QUEUE_DO(__QUEUE_PUSH(SLIST_NEXT(old, field), item, field.sle_next))
#define SLIST_REMOVE_HEAD(head, field)                                                             \
  __QUEUE_DO(SLIST_FIRST(head) = SLIST_NEXT(SLIST_FIRST(head), field))
#define SLIST_REMOVE(head, item, type, field)                                                      \
  __QUEUE_FIND(SLIST_FIRST(head), item, type, field.sle_next, *__link = SLIST_NEXT(*__link, field))

/* Singly linked queues, under two names. `last` points to the link after the last item. */
#define __QUEUE_INSERT(last, link, item, next)                                                     \
  __QUEUE_DO(__typeof__(last) __link = &(link); __QUEUE_PUSH(*__link, item, next);                 \
             if ((*__link)->next == NULL)(last) = &(*__link)->next)
#define __QUEUE_UNLINK(last, link, next)                                                           \
  if (((link) = (link)->next) == NULL)                                                             \
  (last) = &(link)

#define STAILQ_HEAD(name, type)                                                                    \
  struct name {                                                                                    \
    struct type *stqh_first;                                                                       \
    struct type **stqh_last;                                                                       \
  }
#define STAILQ_HEAD_INITIALIZER(head) {NULL, &(head).stqh_first}
#define STAILQ_ENTRY(type)                                                                         \
  struct {                                                                                         \
    struct type *stqe_next;                                                                        \
  }
#define STAILQ_FIRST(head) ((head)->stqh_first)
#define STAILQ_NEXT(item, field) ((item)->field.stqe_next)
#define STAILQ_EMPTY(head) (STAILQ_FIRST(head) == NULL)
#define STAILQ_FOREACH(item, head, field)                                                          \
  __QUEUE_WALK(item, STAILQ_FIRST(head), STAILQ_NEXT(item, field))
#define STAILQ_INIT(head)                                                                          \
  __QUEUE_DO(STAILQ_FIRST(head) = NULL; (head)->stqh_last = &STAILQ_FIRST(head))
#define STAILQ_INSERT_HEAD(head, item, field)                                                      \
  __QUEUE_INSERT((head)->stqh_last, STAILQ_FIRST(head), item, field.stqe_next)
#define STAILQ_INSERT_TAIL(head, item, field)                                                      \
  __QUEUE_INSERT((head)->stqh_last, *(head)->stqh_last, item, field.stqe_next)
#define STAILQ_INSERT_AFTER(head, old, item, field)                                                \
  __QUEUE_INSERT((head)->stqh_last, STAILQ_NEXT(old, field), item, field.stqe_next)
#define STAILQ_REMOVE_HEAD(head, field)                                                            \
  __QUEUE_DO(__QUEUE_UNLINK((head)->stqh_last, STAILQ_FIRST(head), field.stqe_next))
#define STAILQ_REMOVE(head, item, type, field)                                                     \
  __QUEUE_FIND(STAILQ_FIRST(head), item, type, field.stqe_next,                                    \
               __QUEUE_UNLINK((head)->stqh_last, *__link, field.stqe_next))
#define STAILQ_CONCAT(head, other)                                                                 \
  __QUEUE_DO(if (STAILQ_EMPTY(other)) break; *(head)->stqh_last = STAILQ_FIRST(other);             \
             (head)->stqh_last = (other)->stqh_last; STAILQ_INIT(other))

#define SIMPLEQ_HEAD(name, type)                                                                   \
  struct name {                                                                                    \
    struct type *sqh_first;                                                                        \
    struct type **sqh_last;                                                                        \
  }
#define SIMPLEQ_HEAD_INITIALIZER(head) {NULL, &(head).sqh_first}
#define SIMPLEQ_ENTRY(type)                                                                        \
  struct {                                                                                         \
    struct type *sqe_next;                                                                         \
  }
#define SIMPLEQ_FIRST(head) ((head)->sqh_first)
#define SIMPLEQ_NEXT(item, field) ((item)->field.sqe_next)
#define SIMPLEQ_EMPTY(head) (SIMPLEQ_FIRST(head) == NULL)
#define SIMPLEQ_FOREACH(item, head, field)                                                         \
  __QUEUE_WALK(item, SIMPLEQ_FIRST(head), SIMPLEQ_NEXT(item, field))
#define SIMPLEQ_INIT(head)                                                                         \
  __QUEUE_DO(SIMPLEQ_FIRST(head) = NULL; (head)->sqh_last = &SIMPLEQ_FIRST(head))
#define SIMPLEQ_INSERT_HEAD(head, item, field)                                                     \
  __QUEUE_INSERT((head)->sqh_last, SIMPLEQ_FIRST(head), item, field.sqe_next)
#define SIMPLEQ_INSERT_TAIL(head, item, field)                                                     \
  __QUEUE_INSERT((head)->sqh_last, *(head)->sqh_last, item, field.sqe_next)
#define SIMPLEQ_INSERT_AFTER(head, old, item, field)                                               \
  __QUEUE_INSERT((head)->sqh_last, SIMPLEQ_NEXT(old, field), item, field.sqe_next)
#define SIMPLEQ_REMOVE_HEAD(head, field)                                                           \
  __QUEUE_DO(__QUEUE_UNLINK((head)->sqh_last, SIMPLEQ_FIRST(head), field.sqe_next))
#define SIMPLEQ_REMOVE(head, item, type, field)                                                    \
  __QUEUE_FIND(SIMPLEQ_FIRST(head), item, type, field.sqe_next,                                    \
               __QUEUE_UNLINK((head)->sqh_last, *__link, field.sqe_next))

/* Doubly linked lists. `prev` points to the link that leads to the item. */
#define LIST_HEAD(name, type)                                                                      \
  struct name {                                                                                    \
    struct type *lh_first;                                                                         \
  }
#define LIST_HEAD_INITIALIZER(head) {NULL}
#define LIST_ENTRY(type)                                                                           \
  struct {                                                                                         \
    struct type *le_next;                                                                          \
    struct type **le_prev;                                                                         \
  }
#define LIST_FIRST(head) ((head)->lh_first)
#define LIST_NEXT(item, field) ((item)->field.le_next)
#define LIST_EMPTY(head) (LIST_FIRST(head) == NULL)
#define LIST_FOREACH(item, head, field) __QUEUE_WALK(item, LIST_FIRST(head), LIST_NEXT(item, field))
#define LIST_INIT(head) __QUEUE_DO(LIST_FIRST(head) = NULL)
/* If the item comes last, `last` takes the place of the next item's `prev`. */
#define __QUEUE_LINK(last, link, item, next, prev)                                                 \
  __QUEUE_DO(__typeof__(&(link)) __link = &(link); __QUEUE_PUSH(*__link, item, next);              \
             (*__link)->prev = __link;                                                             \
             if ((*__link)->next != NULL)(*__link)->next->prev = &(*__link)->next;                 \
             else last & (*__link)->next)
#define __QUEUE_CUT(last, item, next, prev)                                                        \
  __QUEUE_DO(__typeof__((item)->next) __item = (item); *__item->prev = __item->next;               \
             if (__item->next != NULL) __item->next->prev = __item->prev; else last __item->prev)
#define LIST_INSERT_HEAD(head, item, field)                                                        \
  __QUEUE_LINK((void), LIST_FIRST(head), item, field.le_next, field.le_prev)
#define LIST_INSERT_AFTER(old, item, field)                                                        \
  __QUEUE_LINK((void), LIST_NEXT(old, field), item, field.le_next, field.le_prev)
#define LIST_INSERT_BEFORE(old, item, field)                                                       \
  __QUEUE_LINK((void), *(old)->field.le_prev, item, field.le_next, field.le_prev)
#define LIST_REMOVE(item, field) __QUEUE_CUT((void), item, field.le_next, field.le_prev)

/* Doubly linked queues. A head and an entry are laid out alike, which is how to step back. */
#define TAILQ_HEAD(name, type)                                                                     \
  struct name {                                                                                    \
    struct type *tqh_first;                                                                        \
    struct type **tqh_last;                                                                        \
  }
#define TAILQ_HEAD_INITIALIZER(head) {NULL, &(head).tqh_first}
#define TAILQ_ENTRY(type)                                                                          \
  struct {                                                                                         \
    struct type *tqe_next;                                                                         \
    struct type **tqe_prev;                                                                        \
  }
#define TAILQ_FIRST(head) ((head)->tqh_first)
#define TAILQ_NEXT(item, field) ((item)->field.tqe_next)
#define __QUEUE_OWNER(link, name) (*((struct name *)(link))->tqh_last)
#define TAILQ_LAST(head, name) __QUEUE_OWNER((head)->tqh_last, name)
#define TAILQ_PREV(item, name, field) __QUEUE_OWNER((item)->field.tqe_prev, name)
#define TAILQ_EMPTY(head) (TAILQ_FIRST(head) == NULL)
#define TAILQ_FOREACH(item, head, field)                                                           \
  __QUEUE_WALK(item, TAILQ_FIRST(head), TAILQ_NEXT(item, field))
#define TAILQ_FOREACH_REVERSE(item, head, name, field)                                             \
  __QUEUE_WALK(item, TAILQ_LAST(head, name), TAILQ_PREV(item, name, field))
#define TAILQ_INIT(head) __QUEUE_DO(TAILQ_FIRST(head) = NULL; (head)->tqh_last = &TAILQ_FIRST(head))
#define __QUEUE_ENTER(head, link, item, field)                                                     \
  __QUEUE_LINK((head)->tqh_last =, link, item, field.tqe_next, field.tqe_prev)
#define TAILQ_INSERT_HEAD(head, item, field) __QUEUE_ENTER(head, TAILQ_FIRST(head), item, field)
#define TAILQ_INSERT_TAIL(head, item, field) __QUEUE_ENTER(head, *(head)->tqh_last, item, field)
#define TAILQ_INSERT_AFTER(head, old, item, field)                                                 \
  __QUEUE_ENTER(head, TAILQ_NEXT(old, field), item, field)
#define TAILQ_INSERT_BEFORE(old, item, field)                                                      \
  __QUEUE_LINK((void), *(old)->field.tqe_prev, item, field.tqe_next, field.tqe_prev)
#define TAILQ_REMOVE(head, item, field)                                                            \
  __QUEUE_CUT((head)->tqh_last =, item, field.tqe_next, field.tqe_prev)
#define TAILQ_CONCAT(head, other, field)                                                           \
  __QUEUE_DO(if (TAILQ_EMPTY(other)) break; *(head)->tqh_last = TAILQ_FIRST(other);                \
             TAILQ_FIRST(other)->field.tqe_prev = (head)->tqh_last;                                \
             (head)->tqh_last = (other)->tqh_last; TAILQ_INIT(other))

/* Circular queues, in which the head's own address marks both ends. */
#define CIRCLEQ_HEAD(name, type)                                                                   \
  struct name {                                                                                    \
    struct type *cqh_first;                                                                        \
    struct type *cqh_last;                                                                         \
  }
#define CIRCLEQ_HEAD_INITIALIZER(head) {(void *)&(head), (void *)&(head)}
#define CIRCLEQ_ENTRY(type)                                                                        \
  struct {                                                                                         \
    struct type *cqe_next;                                                                         \
    struct type *cqe_prev;                                                                         \
  }
#define CIRCLEQ_FIRST(head) ((head)->cqh_first)
#define CIRCLEQ_LAST(head) ((head)->cqh_last)
#define CIRCLEQ_NEXT(item, field) ((item)->field.cqe_next)
#define CIRCLEQ_PREV(item, field) ((item)->field.cqe_prev)
#define __QUEUE_END(head) ((__typeof__((head)->cqh_first))(void *)(head))
#define CIRCLEQ_EMPTY(head) (CIRCLEQ_FIRST(head) == __QUEUE_END(head))
/* The links that lead on from an item or from the end, and back from it. */
#define __QUEUE_AFTER(head, item, field)                                                           \
  (*((item) == __QUEUE_END(head) ? &CIRCLEQ_FIRST(head) : &CIRCLEQ_NEXT(item, field)))
#define __QUEUE_BEFORE(head, item, field)                                                          \
  (*((item) == __QUEUE_END(head) ? &CIRCLEQ_LAST(head) : &CIRCLEQ_PREV(item, field)))
#define CIRCLEQ_LOOP_NEXT(head, item, field)                                                       \
  (CIRCLEQ_NEXT(item, field) == __QUEUE_END(head) ? CIRCLEQ_FIRST(head) : CIRCLEQ_NEXT(item, field))
#define CIRCLEQ_LOOP_PREV(head, item, field)                                                       \
  (CIRCLEQ_PREV(item, field) == __QUEUE_END(head) ? CIRCLEQ_LAST(head) : CIRCLEQ_PREV(item, field))
#define CIRCLEQ_FOREACH(item, head, field)                                                         \
  for ((item) = CIRCLEQ_FIRST(head); (item) != __QUEUE_END(head);                                  \
       (item) = CIRCLEQ_NEXT(item, field))
#define CIRCLEQ_FOREACH_REVERSE(item, head, field)                                                 \
  for ((item) = CIRCLEQ_LAST(head); (item) != __QUEUE_END(head); (item) = CIRCLEQ_PREV(item, field))
#define CIRCLEQ_INIT(head) __QUEUE_DO(CIRCLEQ_FIRST(head) = CIRCLEQ_LAST(head) = __QUEUE_END(head))
#define CIRCLEQ_INSERT_AFTER(head, old, item, field)                                               \
  __QUEUE_DO(__typeof__((head)->cqh_first) __before = (old), __item = (item),                      \
             __after = __QUEUE_AFTER(head, __before, field);                                       \
             CIRCLEQ_PREV(__item, field) = __before; CIRCLEQ_NEXT(__item, field) = __after;        \
             __QUEUE_AFTER(head, __before, field) = __item;                                        \
             __QUEUE_BEFORE(head, __after, field) = __item)
#define CIRCLEQ_INSERT_BEFORE(head, old, item, field)                                              \
  CIRCLEQ_INSERT_AFTER(head, CIRCLEQ_PREV(old, field), item, field)
#define CIRCLEQ_INSERT_HEAD(head, item, field)                                                     \
  CIRCLEQ_INSERT_AFTER(head, __QUEUE_END(head), item, field)
#define CIRCLEQ_INSERT_TAIL(head, item, field)                                                     \
  CIRCLEQ_INSERT_AFTER(head, CIRCLEQ_LAST(head), item, field)
#define CIRCLEQ_REMOVE(head, item, field)                                                          \
  __QUEUE_DO(__typeof__((head)->cqh_first) __before = CIRCLEQ_PREV(item, field),                   \
             __after = CIRCLEQ_NEXT(item, field);                                                  \
             __QUEUE_AFTER(head, __before, field) = __after;                                       \
             __QUEUE_BEFORE(head, __after, field) = __before)
