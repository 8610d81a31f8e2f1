programs: [java]
conda: [openjdk=17]
