/* Counts words in a hash table: words BUCKETS BLOCK SEED CAPACITY
   With few buckets, the time goes to find_entry. Otherwise most of it goes to make_words. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
enum { WORDS = 1 << 20, VOCABULARY = 8000 };

struct entry {
    unsigned word, count;
    struct entry *next;
};

APART void make_words(unsigned *words, int count, unsigned long long *state) {
    for (int at = 0; at < count; at++) {
        for (int round = 0; round < 24; round++) *state = (*state ^ *state >> 29) * 6364136223846793005u + 1;
        words[at] = (*state >> 33) % VOCABULARY;
    }
}

APART struct entry *find_entry(struct entry *entry, unsigned word) {
    while (entry && entry->word != word) entry = entry->next;
    return entry;
}

int main(int count, char **arguments) {
    if (count != 5) return 2;
    int buckets = atoi(arguments[1]), block = atoi(arguments[2]), used = 0;
    unsigned long long state = atoi(arguments[3]);
    struct entry **table = calloc(buckets, sizeof *table), *entries = calloc(atoi(arguments[4]), sizeof *entries);
    unsigned *words = calloc(block, sizeof *words);
    for (int done = 0; done < WORDS; done += block) {
        make_words(words, block, &state);
        for (int at = 0; at < block; at++) {
            struct entry **bucket = &table[words[at] % buckets], *entry = find_entry(*bucket, words[at]);
            if (!entry) {
                entry = &entries[used++];
                *entry = (struct entry){words[at], 0, *bucket};
                *bucket = entry;
            }
            entry->count++;
        }
    }
    printf("%d\n", used);
}
